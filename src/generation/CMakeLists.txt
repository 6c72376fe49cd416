find_package(OpenSSL REQUIRED COMPONENTS Crypto)

trivet_layer(generation trivet_engine trivet_chat OpenSSL::Crypto)
