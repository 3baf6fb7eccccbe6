find_package(doctest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC main.cpp ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC gibbsflow doctest::doctest fmt::fmt libjpeg-turbo::turbojpeg ZLIB::ZLIB)
# Tests build much faster with little optimisation, and spend their time in the library.
target_compile_options(test_support PUBLIC -O1)

add_custom_target(tests)
foreach(suite kernels graph ops tools)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  if(sources)
    add_executable(${suite}_tests ${sources})
    target_link_libraries(${suite}_tests PRIVATE test_support)
    add_test(NAME ${suite} COMMAND ${suite}_tests)
    add_dependencies(tests ${suite}_tests)
  endif()
endforeach()
