# Each test_*.c in unit/ and api/ is one cmocka program. pytest runs the tests in cli/.

find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(test_settings INTERFACE BH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_settings INTERFACE billhook_internal PkgConfig::cmocka m)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
if(support_sources)
    add_library(test_support STATIC ${support_sources})
    target_link_libraries(test_support PUBLIC test_settings)
endif()

foreach(suite IN ITEMS unit api)
    file(GLOB sources CONFIGURE_DEPENDS ${suite}/test_*.c)
    foreach(source IN LISTS sources)
        cmake_path(GET source STEM name)
        set(test ${suite}_${name})
        add_executable(${test} "${source}")
        target_link_libraries(${test} PRIVATE $<TARGET_NAME_IF_EXISTS:test_support> test_settings)
        add_test(NAME ${test} COMMAND ${test})
        set_tests_properties(${test} PROPERTIES LABELS ${suite} TIMEOUT 600)
    endforeach()
endforeach()

add_subdirectory(gpu)

# A sanitized library is not one that a plain host could link.
if(NOT BILLHOOK_SANITIZE)
    add_subdirectory(install)
endif()
