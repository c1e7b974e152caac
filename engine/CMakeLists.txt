# One library for each layer. A layer's include path holds only what it may depend on.
cmake_minimum_required(VERSION 3.25)
project(engine CXX)

set(LLAMA_SOURCE "" CACHE PATH "llama.cpp with its patches")
set(KERNELS_HEADERS "${PROJECT_SOURCE_DIR}/../kernels" CACHE PATH "The directory of kernels.h and testing/unit_test.h")
set(PROGRAMS_FILE "${PROJECT_SOURCE_DIR}/../crates/launcher/programs.json" CACHE FILEPATH "The table of tools")
set(GGML_BASE_LIBRARY "" CACHE FILEPATH "libggml-base.a, for the unit tests")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
add_compile_options(-O2 -fPIE -ffunction-sections -Wall -Wextra -Werror -ffile-prefix-map=${LLAMA_SOURCE}=llama.cpp)
add_compile_definitions(NDEBUG)
find_package(Vulkan REQUIRED)

# The sources of a layer are one translation unit, so that their headers are compiled once.
function(add_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "[.]test[.]cpp$")
  add_library(engine_${name} STATIC ${sources})
  set_target_properties(engine_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(engine_${name} PUBLIC ${name})
endfunction()

add_layer(runtime)
add_custom_command(
  OUTPUT known_answer.inc DEPENDS runtime/known_answer.comp
  COMMAND glslc --target-env=vulkan1.2 -Werror -mfmt=num ${PROJECT_SOURCE_DIR}/runtime/known_answer.comp -o known_answer.inc)
target_sources(engine_runtime PRIVATE known_answer.inc)
# The runtime may use this one of llama.cpp's vendored libraries.
file(COPY ${LLAMA_SOURCE}/vendor/nlohmann DESTINATION vendor NO_SOURCE_PERMISSIONS)
target_include_directories(engine_runtime PRIVATE ${PROJECT_BINARY_DIR})
target_include_directories(engine_runtime SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/vendor ${Vulkan_INCLUDE_DIRS})

add_layer(selftest)
target_link_libraries(engine_selftest PUBLIC engine_runtime)
target_include_directories(engine_selftest PUBLIC ${KERNELS_HEADERS})
target_include_directories(engine_selftest SYSTEM PUBLIC ${LLAMA_SOURCE}/ggml/include)

add_layer(llama)
target_link_libraries(engine_llama PRIVATE engine_selftest)
set(llama_directories common include src tools/mtmd tools/server ggml/src vendor)
list(TRANSFORM llama_directories PREPEND ${LLAMA_SOURCE}/)
target_include_directories(engine_llama SYSTEM PRIVATE ${llama_directories})
target_include_directories(engine_llama PRIVATE ${PROJECT_BINARY_DIR})
# The server's headers define another `json`.
set_source_files_properties(llama/server_hooks.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(READ ${PROGRAMS_FILE} programs)
string(JSON program_count LENGTH ${programs})
math(EXPR last_index "${program_count} - 1")
foreach(index RANGE ${last_index})
  string(JSON name GET ${programs} ${index} name)
  string(JSON entry GET ${programs} ${index} entry)
  string(APPEND program_table "PROGRAM(\"${name}\", ${entry})\n")
endforeach()
file(CONFIGURE OUTPUT programs.inc CONTENT ${program_table})

if(GGML_BASE_LIBRARY)
  enable_testing()
  add_custom_target(unit_tests)
  file(GLOB test_sources CONFIGURE_DEPENDS */*.test.cpp)
  foreach(source ${test_sources})
    cmake_path(GET source STEM name)
    add_executable(${name}_test ${source})
    target_compile_options(${name}_test PRIVATE -O0)
    target_include_directories(${name}_test PRIVATE ${KERNELS_HEADERS})
    # The tests never call what needs Vulkan, a wrapped function or the rest of ggml.
    target_link_libraries(${name}_test PRIVATE engine_runtime -Wl,--gc-sections pthread)
    add_test(NAME ${name} COMMAND ${name}_test)
    add_dependencies(unit_tests ${name}_test)
  endforeach()
  target_sources(node_slice_test PRIVATE llama/node_slice.cpp)
  target_include_directories(node_slice_test SYSTEM PRIVATE ${LLAMA_SOURCE}/ggml/include)
  target_link_libraries(node_slice_test PRIVATE ${GGML_BASE_LIBRARY} gomp dl)
endif()
