cmake_minimum_required(VERSION 3.18)
project(deepforest_gpu LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
option(WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_native STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  kernels/cpu/bindings/module.cpp kernels/cpu/bindings/tree_readers.cpp
  kernels/cpu/bindings/elementwise.cpp
  kernels/cpu/grow/grow.cpp kernels/cpu/grow/round_search.cpp kernels/cpu/predict/evaluate.cpp
  kernels/cpu/bindings/linear.cpp kernels/cpu/linear/descent.cpp
  kernels/cpu/linear/filters.cpp kernels/cpu/linear/leaf_counts.cpp kernels/cpu/linear/products.cpp
  kernels/cpu/bindings/explaining.cpp kernels/cpu/explain/fern_credits.cpp
  kernels/cpu/explain/tree_credits.cpp
  kernels/cpu/bindings/boosting.cpp kernels/cpu/boosting/margins.cpp kernels/cpu/boosting/rounds.cpp
  kernels/cpu/boosting/peer_rounds.cpp)
target_link_libraries(_native PRIVATE Threads::Threads)
# Without contraction, scores equal the GPU's bit for bit. The other two let them be vectorised.
target_compile_options(_native PRIVATE
  -O3 -ffp-contract=off -fno-trapping-math -fno-math-errno
  -Wall -Wextra -Wconversion $<$<BOOL:${WARNINGS_AS_ERRORS}>:-Werror>)

install(TARGETS _native LIBRARY DESTINATION deepforest_gpu)
install(DIRECTORY kernels/common kernels/cuda kernels/elementwise DESTINATION deepforest_gpu/kernels)
install(FILES deepforest_gpu/cli/launcher.py DESTINATION . RENAME _deepforest_gpu_launcher.py)
