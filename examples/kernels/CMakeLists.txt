cmake_minimum_required(VERSION 3.20)
project(saxpy LANGUAGES CXX)

set(GPU_VENDOR cuda CACHE STRING "cuda or rocm")
set(GPU_ARCHS 80 CACHE STRING "Architectures, as the vendor's compiler spells them")

add_library(saxpy SHARED saxpy.cpp)
set_target_properties(saxpy PROPERTIES SOVERSION 1 PUBLIC_HEADER saxpy.h)
target_compile_features(saxpy PRIVATE cxx_std_17)

if(GPU_VENDOR STREQUAL "cuda")
  set(CMAKE_CUDA_ARCHITECTURES ${GPU_ARCHS})
  enable_language(CUDA)
  target_sources(saxpy PRIVATE kernel.cu)
  target_include_directories(saxpy SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  set_target_properties(saxpy PROPERTIES CUDA_ARCHITECTURES "${GPU_ARCHS}"
                                         CUDA_RUNTIME_LIBRARY Shared)
else()
  # CMake's own HIP language needs all of ROCm. Any clang can compile this kernel without it.
  find_program(HIP_COMPILER NAMES amdclang++ clang++-22 clang++-19 HINTS /opt/rocm/bin REQUIRED)
  find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS /opt/rocm/include REQUIRED)
  find_library(HIP_RUNTIME amdhip64 HINTS /opt/rocm/lib REQUIRED)
  list(TRANSFORM GPU_ARCHS PREPEND --offload-arch= OUTPUT_VARIABLE offload_archs)
  add_custom_command(
    OUTPUT kernel.o
    COMMAND ${HIP_COMPILER} -x hip -O2 -fPIC -nogpuinc -nogpulib -fhip-new-launch-api
            -mcode-object-version=4 ${offload_archs} -c ${PROJECT_SOURCE_DIR}/kernel.hip -o kernel.o
    DEPENDS kernel.hip kernel.h
    VERBATIM)
  target_sources(saxpy PRIVATE ${PROJECT_BINARY_DIR}/kernel.o)
  target_compile_definitions(saxpy PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(saxpy SYSTEM PRIVATE ${HIP_INCLUDE_DIR})
  target_link_libraries(saxpy PRIVATE ${HIP_RUNTIME})
endif()

install(TARGETS saxpy LIBRARY DESTINATION lib PUBLIC_HEADER DESTINATION include)
