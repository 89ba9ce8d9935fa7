// Stands in for cuBLAS and cuSOLVER. It has none of their functions.

extern "C" void mock_cuda_library() {}
