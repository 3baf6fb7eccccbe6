# Without doctest the product still builds; tools/test installs it.
find_package(doctest QUIET)
if(NOT doctest_FOUND)
  message(STATUS "doctest was not found, so there is no target `tests`")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC main.cpp ${sources})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC gibbsflow doctest::doctest fmt::fmt libjpeg-turbo::turbojpeg ZLIB::ZLIB)
# Tests build much faster with little optimisation, and spend their time in the library.
target_compile_options(test_support PUBLIC -O1)

add_custom_target(tests)
foreach(suite kernels graph ops tools)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_support)
  add_test(NAME ${suite} COMMAND ${suite}_tests)
  add_dependencies(tests ${suite}_tests)
endforeach()

# These run the real command, and the docs' examples.
add_dependencies(tools_tests gibbsflow_command)
target_compile_definitions(tools_tests PRIVATE
  "GIBBSFLOW_COMMAND=\"$<TARGET_FILE:gibbsflow_command>\"" "GIBBSFLOW_SOURCE=\"${PROJECT_SOURCE_DIR}\"")
