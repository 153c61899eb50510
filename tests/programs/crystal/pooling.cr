# Max pooling of 2x2x10x10 with a 3x3 window on the GPU, compared with the CPU.
require "cudart"
require "cudnn"

def ok(status)
  abort "failed with #{status}" unless status.success?
end

def tensor(side)
  ok LibCUDNN.create_tensor_descriptor(out desc)
  ok LibCUDNN.set_tensor4d_descriptor(desc, LibCUDNN::TensorFormat::Nchw, LibCUDNN::DataType::Float, 2, 2, side, side)
  desc
end

# All different and in no order, so that a wrong window gives a wrong maximum.
input = Slice.new(400) { |at| (at * 173 % 401 - 200).to_f32 }
output = Slice.new(256, Float32::NAN)

ok LibCUDNN.create(out handle)
ok LibCUDART.stream_create(out stream)
ok LibCUDNN.set_stream(handle, stream)
ok LibCUDNN.create_pooling_descriptor(out pooling)
ok LibCUDNN.set_pooling2d_descriptor(pooling, LibCUDNN::PoolingMode::Max, LibCUDNN::NanPropagation::NotPropagateNan, 3, 3, 0, 0, 1, 1)
x_desc, y_desc = tensor(10), tensor(8)

ok LibCUDART.malloc(out x, input.bytesize)
ok LibCUDART.malloc(out y, output.bytesize)
ok LibCUDART.memcpy(x, input, input.bytesize, LibCUDART::MemcpyKind::HostToDevice)
one, zero = 1_f32, 0_f32
ok LibCUDNN.pooling_forward(handle, pooling, pointerof(one), x_desc, x, pointerof(zero), y_desc, y)
ok LibCUDART.memcpy(output, y, output.bytesize, LibCUDART::MemcpyKind::DeviceToHost)

{x, y}.each { |buffer| ok LibCUDART.free(buffer) }
{x_desc, y_desc}.each { |desc| ok LibCUDNN.destroy_tensor_descriptor(desc) }
ok LibCUDNN.destroy_pooling_descriptor(pooling)
ok LibCUDNN.destroy(handle)
ok LibCUDART.stream_destroy(stream)

matching = (0...256).count do |at|
  corner = at // 64 * 100 + at // 8 % 8 * 10 + at % 8
  output[at] == (0...9).max_of { |cell| input[corner + cell // 3 * 10 + cell % 3] }
end
puts "cuDNN #{LibCUDNN.get_version}: #{matching} of 256 results match"
exit 1 unless matching == 256
