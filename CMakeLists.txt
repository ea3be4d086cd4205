cmake_minimum_required(VERSION 3.20)
project(xtensor LANGUAGES CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include_directories(xtensor)

# Integers wrap, and a multiply fuses with an add only where the source says so. Nothing reads
# errno, and a needless floating-point flag does no harm, which lets loops with sqrt or a comparison
# vectorise.
add_compile_options(-Wall -Wextra -Wno-psabi -Wno-missing-field-initializers -Wno-invalid-offsetof
                    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>
                    -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math)

file(GLOB sources CONFIGURE_DEPENDS xtensor/*.cpp xtensor/_core/*.cpp xtensor/_core/fuse/*.cpp
     xtensor/_core/numpy/*.cpp xtensor/_core/shortcuts/*.cpp xtensor/_cpu/*.cpp
     xtensor/_cpu/group/*.cpp xtensor/_cuda/*.cpp xtensor/autograd/*.cpp)
file(GLOB loops CONFIGURE_DEPENDS xtensor/_cpu/loops/*.cpp xtensor/_cpu/fused/*.cpp)
python_add_library(_native MODULE WITH_SOABI ${sources})
target_link_libraries(_native PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Parsing these headers again for each file would be a third of the build.
set(standard_headers <algorithm> <array> <cmath> <optional> <span> <string> <vector>)
target_precompile_headers(_native PRIVATE xtensor/_core/python.h ${standard_headers})

# The call path crosses many small files, and gains from being inlined across them.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_ipo)
set_target_properties(_native PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ${has_ipo})
# It also calls into Python many times, which is quicker without the linker's stubs.
target_compile_options(_native PRIVATE $<$<PLATFORM_ID:Linux>:-fno-plt>)
# GCC clears and copies small records by `rep stos` and `rep movs`, which start slowly.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  target_compile_options(_native PRIVATE -mstringop-strategy=libcall)
  target_link_options(_native PRIVATE -mstringop-strategy=libcall)
endif()

function(add_instruction_set name)
  add_library(${name} OBJECT ${loops})
  target_compile_definitions(${name} PRIVATE XT_ISA=${name} XT_ISA_NAME="${name}")
  target_compile_options(${name} PRIVATE ${ARGN})
  target_precompile_headers(${name} PRIVATE xtensor/_cpu/loops/simd.h ${standard_headers})
  target_link_libraries(_native PRIVATE ${name})
endfunction()

# Oldest first: of a standard-library function that several sets emit, the linker keeps the first.
add_instruction_set(baseline)
option(XTENSOR_BASELINE_ONLY "Leave out AVX2 and AVX-512, for a quick build" OFF)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" AND NOT XTENSOR_BASELINE_ONLY)
  set(avx2_flags -mavx2 -mfma -mbmi2 -mf16c)
  add_instruction_set(avx2 ${avx2_flags})
  # GCC 12 warns about the deliberately undefined values inside its own AVX-512 intrinsics.
  add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512dq -mavx512bw -mavx512vl
                      -mprefer-vector-width=512 -Wno-uninitialized
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_compile_definitions(_native PRIVATE XT_X86)
endif()

install(TARGETS _native DESTINATION xtensor)
