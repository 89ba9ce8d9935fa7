target_sources(mercer_tests PRIVATE
  csv_test.cpp
  encoding_test.cpp
  files_test.cpp
  idx_test.cpp
  large_files_test.cpp
  leading_number_test.cpp
  libsvm_test.cpp
  model_file_test.cpp)
