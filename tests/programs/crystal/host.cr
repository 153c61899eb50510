# Calls the real libraries in ways that need no GPU.
require "cudnn"
require "nvrtc"

def ok(status)
  abort "failed with #{status}" unless status.success?
end

puts "version #{LibCUDNN.get_version}"
puts "error #{String.new(LibCUDNN.get_error_string(LibCUDNN::Status::BadParam))}"

ok LibCUDNN.create_tensor_descriptor(out tensor)
ok LibCUDNN.set_tensor4d_descriptor(tensor, LibCUDNN::TensorFormat::Nhwc, LibCUDNN::DataType::Double, 2, 3, 5, 7)
ok LibCUDNN.get_tensor4d_descriptor(tensor, out data_type, out n, out c, out h, out w, out sn, out sc, out sh, out sw)
ok LibCUDNN.get_tensor_size_in_bytes(tensor, out bytes)
ok LibCUDNN.destroy_tensor_descriptor(tensor)
puts "tensor #{{data_type.value, n, c, h, w, sn, sc, sh, sw, bytes}.join(' ')}"

ok LibCUDNN.create_activation_descriptor(out activation)
ok LibCUDNN.set_activation_descriptor(activation, LibCUDNN::ActivationMode::ClippedRelu, LibCUDNN::NanPropagation::PropagateNan, 6.5)
ok LibCUDNN.get_activation_descriptor(activation, out mode, out nan, out ceiling)
ok LibCUDNN.destroy_activation_descriptor(activation)
puts "ceiling #{ceiling}"

ok LibNVRTC.version(out major, out minor)
puts "nvrtc #{major}.#{minor}"
