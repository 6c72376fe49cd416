trivet_layer(sycl_host trivet_device)
