# Stands in for upstream's file, which compiles every shader as part of the back end.
file(GLOB sources *.cpp)
if(sources)
  find_package(Vulkan REQUIRED)
  ggml_add_backend_library(ggml-vulkan ${sources})
  target_compile_definitions(ggml-vulkan PRIVATE GGML_VULKAN_INTEGER_DOT_GLSLC_SUPPORT)
  target_include_directories(ggml-vulkan PRIVATE ${SHADER_HEADERS})
  target_link_libraries(ggml-vulkan PRIVATE Vulkan::Vulkan)
endif()
