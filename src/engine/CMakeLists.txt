pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET GLOBAL libxxhash>=0.8)

trivet_layer(engine trivet_models trivet_text trivet_self_check trivet_link trivet_kernels PkgConfig::XXHASH)
