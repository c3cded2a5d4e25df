# A libFuzzer target for each parser. `make test-fuzz` builds them with clang, and runs each briefly.

# Usage: add_fuzzer(NAME RUNS SEED_PATTERN [SOURCE...])
function(add_fuzzer name runs seed_pattern)
    set(target fuzz_${name})
    if(BILLHOOK_SANITIZE MATCHES "fuzzer")
        add_executable(${target} ${name}.c ${ARGN})
        target_link_options(${target} PRIVATE -fsanitize=fuzzer)
        add_dependencies(fuzzers ${target})
        file(GLOB seeds "${seed_pattern}")
        list(JOIN seeds "," seeds)
        add_test(NAME ${target} COMMAND ${target} -seed=1 -runs=${runs} "-seed_inputs=${seeds}")
        set_tests_properties(${target} PROPERTIES
            LABELS fuzz TIMEOUT 600 ENVIRONMENT CMOCKA_TEST_ABORT=1)
    else()
        add_library(${target} OBJECT EXCLUDE_FROM_ALL ${name}.c) # for the linters
    endif()
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/cli")
    target_link_libraries(${target} PRIVATE test_support json_c)
endfunction()

add_custom_target(fuzzers)
add_fuzzer(checkpoint 1000 ../data/*.ckpt)
add_fuzzer(weights 3000 ../data/weights-*)
add_fuzzer(mix 1000 ../data/*.mix)
add_fuzzer(state 300 seeds/*.state)
add_fuzzer(params 500 seeds/*.json)
add_fuzzer(npy 200000 seeds/*.npy "${PROJECT_SOURCE_DIR}/cli/io/npy_header.c")

file(GLOB reader "${PROJECT_SOURCE_DIR}/cli/io/table/*.c")
foreach(part message printable io/document io/extra_columns io/json io/loss_table
        io/manifest io/mapped_file)
    list(APPEND reader "${PROJECT_SOURCE_DIR}/cli/${part}.c")
endforeach()
add_fuzzer(table 30000 seeds/*.table ${reader})
