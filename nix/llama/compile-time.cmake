# Shortens the build. The code that runs for every weight, tensor or logit keeps its -O3.

# join(TARGET LEVEL PATTERN [EXCEPT]): compiles the target's files that match as one, at that level,
# so that their headers and templates are compiled once. A file that an earlier call took is left out.
# Most exceptions are files with a private name that another one uses too.
function(join target level pattern)
  if(NOT TARGET ${target})
    return()
  endif()
  get_target_property(files ${target} SOURCES)
  get_target_property(folder ${target} SOURCE_DIR)
  list(TRANSFORM files PREPEND ${folder}/ REGEX "^[^/]")
  set(joined ${files})
  list(FILTER joined INCLUDE REGEX "^${folder}/(${pattern})[.]cpp$")
  list(FILTER joined EXCLUDE REGEX "^${folder}/(${ARGN})[.]cpp$")
  if(NOT joined)
    message(FATAL_ERROR "${target} has no file that matches ${pattern}")
  endif()
  list(REMOVE_ITEM files ${joined})

  string(MAKE_C_IDENTIFIER "${target}-${pattern}" name)
  set(whole ${CMAKE_BINARY_DIR}/${name}.cxx)
  list(TRANSFORM joined REPLACE ".+" "#include \"\\0\"\n")
  file(WRITE ${whole} ${joined})
  # First, since it takes longest.
  set_target_properties(${target} PROPERTIES SOURCES "${whole};${files}" UNITY_BUILD OFF)
  set_source_files_properties(${whole} TARGET_DIRECTORY ${target} PROPERTIES COMPILE_OPTIONS ${level})
endfunction()

function(optimize level)
  foreach(target ${ARGN})
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE ${level})
    endif()
  endforeach()
endfunction()

function(shorten_the_build)
  optimize(-O1 cpp-httplib llama-common llama-server-impl llama-completion-impl llama-bench-impl
           llama-quantize-impl)

  join(ggml-vulkan -O2 ".*")
  join(llama -O1 "models/.*" "models/(glm5-next|modern-bert)")
  join(llama -O1 "llama|llama-(adapter|arch|chat|mmap|model.*|quant)")
  join(llama -O3 "llama-.*" "llama-kv-cache-dsv4")
  join(mtmd -O2 "mtmd-helper.*")
  join(mtmd -O2 ".*")
  join(llama-common -O3 "sampling")
  join(llama-common -O1 "jinja/.*")
  # One of these opens jinja's namespace, which makes calls in the rest ambiguous.
  join(llama-common -O1 "parsers/.*|chat.*|peg-parser" "chat")
  join(llama-common -O1 ".*" "json|json-schema")
  join(server-context -O1 ".*")
  # The engine hooks the calls into this file, which the linker can do only between files.
  join(llama-server-impl -O1 ".*" "server-http")
  join(llama-cli-impl -O1 ".*")
endfunction()

if(PROJECT_IS_TOP_LEVEL)
  cmake_language(DEFER CALL shorten_the_build)
endif()
