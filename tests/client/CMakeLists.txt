tensord_test(client_test
  SOURCES cpp/async_test.cc cpp/calls_test.cc cpp/programs_test.cc cpp/resident_test.cc
    cpp/tensors_test.cc
  LIBRARIES tensord_client tensord_test_server)
# Blocking calls poll for their answers only with this setting.
add_test(NAME client_polling_test COMMAND client_test --gtest_brief=1)
set_tests_properties(client_polling_test PROPERTIES
  ENVIRONMENT GRPC_EXPERIMENTS=-event_engine_client)

# The example is a project of its own; this target lets the linter see it.
add_library(client_example OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/client/examples/cpp/scores.cc)
target_link_libraries(client_example PRIVATE tensord::client)

tensord_test(tensorctl_bench_test
  SOURCES cli/bench_figures_test.cc cli/bench_text_test.cc
  LIBRARIES tensorctl_bench)
