find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gibbsflow_command ${sources})
set_target_properties(gibbsflow_command PROPERTIES OUTPUT_NAME gibbsflow)
target_link_libraries(gibbsflow_command PRIVATE gibbsflow CLI11::CLI11 fmt::fmt)
# The command spends its time in the library, and builds much faster with little optimisation.
target_compile_options(gibbsflow_command PRIVATE -O1)

# Times our products beside Eigen's and OpenBLAS's, which get every advantage.
set(BLA_VENDOR OpenBLAS)
find_package(BLAS QUIET)
if(GIBBSFLOW_TESTS AND BLAS_FOUND)
  add_executable(bench_products EXCLUDE_FROM_ALL bench/products.cpp)
  # GCC 12 warns about its own AVX-512 headers.
  target_compile_options(bench_products PRIVATE
    -march=native -ffp-contract=fast -Wno-uninitialized -Wno-maybe-uninitialized)
  target_link_libraries(bench_products PRIVATE gibbsflow_kernels Eigen3::Eigen BLAS::BLAS)
endif()

add_executable(embed_example EXCLUDE_FROM_ALL example/embed.cpp)
target_link_libraries(embed_example PRIVATE gibbsflow::gibbsflow)
