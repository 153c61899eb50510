# The modules against the real libraries, in ways that need no GPU.
require "spec"
require "cudart"
require "cudnn"
require "nvrtc"

KERNEL = %(#include "scale.h"\ntemplate <int N> __global__ void scale(float *x) { *x *= N * SCALE; })

def with_kernel(&)
  NVRTC.create_program(KERNEL, "scale.cu", ["#define SCALE 3"], {"scale.h"}) { |program| yield program }
end

describe CUDNN do
  it "takes symbols and returns out-parameters" do
    CUDNN.create_tensor_descriptor do |tensor|
      CUDNN.set_tensor4d_descriptor(tensor, :nhwc, :double, 2, 3, 5, 7_i64)
      CUDNN.get_tensor4d_descriptor(tensor).should eq({LibCUDNN::DataType::Double, 2, 3, 5, 7, 105, 1, 21, 3})
      CUDNN.get_tensor_size_in_bytes(tensor).should eq 1680
    end
  end

  it "takes the length from a collection, and returns only what was filled" do
    CUDNN.create_tensor_descriptor do |tensor|
      CUDNN.set_tensor_nd_descriptor(tensor, :float, [2, 3, 4, 5, 6], Slice[360, 120, 30, 6, 1])
      CUDNN.get_tensor_nd_descriptor(tensor, 8).should eq({LibCUDNN::DataType::Float, [2, 3, 4, 5, 6], [360, 120, 30, 6, 1]})
      CUDNN.set_tensor_nd_descriptor_ex(tensor, :nchw, :float, {2_i64, 3_u8, 4, 5})
      CUDNN.get_tensor_nd_descriptor(tensor, 8)[2].should eq [60, 20, 5, 1]
    end
  end

  it "takes symbols in an array of enums" do
    CUDNN.create_seq_data_descriptor do |data|
      axes = [:batch_dim, :time_dim, :beam_dim, :vect_dim]
      CUDNN.set_seq_data_descriptor(data, :float, [4, 2, 1, 8], axes, [4, 3], nil)
      _, dims, got_axes, lengths = CUDNN.get_seq_data_descriptor(data, 4, 16, nil)
      {dims, got_axes.map(&.value), lengths}.should eq({[4, 2, 1, 8], [1, 0, 2, 3], [4, 3]})
    end
  end

  it "refuses arguments that C would misread" do
    CUDNN.create_tensor_descriptor do |tensor|
      expect_raises(ArgumentError, "dim_a and stride_a must have one size, not 3 and 2") do
        CUDNN.set_tensor_nd_descriptor(tensor, :float, [2, 3, 4], [12, 4])
      end
      expect_raises(ArgumentError, "negative") { CUDNN.get_tensor_nd_descriptor(tensor, -1) }
      expect_raises(OverflowError) { CUDNN.set_tensor4d_descriptor(tensor, :nchw, :float, 1_i64 << 32, 1, 1, 1) }
    end
  end

  it "raises with the function, the status and the library's reason" do
    error = expect_raises(CUDNN::Error) do
      CUDNN.create_tensor_descriptor { |tensor| CUDNN.set_tensor4d_descriptor(tensor, :nchw, :float, -1, 1, 1, 1) }
    end
    error.function.should eq "cudnnSetTensor4dDescriptor"
    error.status.should eq LibCUDNN::Status::BadParam
    error.reason.should contain "<= 0"
    error.message.should eq "cudnnSetTensor4dDescriptor failed with CUDNN_STATUS_BAD_PARAM: #{error.reason}"
  end

  it "calls back" do
    heard = [] of String
    listener = ->(_severity : LibCUDNN::Severity, data : Void*, _debug : LibCUDNN::Debug*, text : UInt8*) do
      Box(Array(String)).unbox(data) << String.new(text)
    end
    CUDNN.set_callback(LibCUDNN::SEV_INFO_EN, Box.box(heard), listener)
    CUDNN.get_callback[2].should eq listener.pointer
    CUDNN.create_filter_descriptor { }
    expect_raises(IndexError) { CUDNN.create_pooling_descriptor { raise IndexError.new } }
    CUDNN.set_callback(0, nil, nil)

    # cuDNN's own log shows that the block forms cleaned up.
    calls = heard.compact_map { |text| text[/cudnn(Create|Destroy)\w+/]? }
    calls.should eq %w[cudnnCreateFilterDescriptor cudnnDestroyFilterDescriptor cudnnCreatePoolingDescriptor cudnnDestroyPoolingDescriptor]
  end

  it "refuses a closure as a callback" do
    count = 0
    closure = LibCUDNN::Callback.new { count += 1 }
    expect_raises(ArgumentError, "closure") { CUDNN.set_callback(0, nil, closure) }
  end
end

describe "the old names" do
  it "work as arguments and in comparisons" do
    LibCUDNN.create_tensor_descriptor(out tensor)
    status = LibCUDNN.set_tensor4d_descriptor(tensor, LibCUDNN::X_TensorNchw, LibCUDNN::DataTypeT::X_DataHalf, 1, 2, 3, 4)
    {status == LibCUDNN::X_StatusSuccess, status.value == LibCUDNN::X_StatusSuccess, LibCUDNN::X_StatusSuccess == 0}.should eq({true, true, true})
    {status == LibCUDNN::X_StatusBadParam, status.value == LibCUDNN::X_StatusBadParam, LibCUDNN::X_StatusBadParam == 0}.should eq({false, false, false})
    (LibCUDNN::X_StatusSuccess === status.value).should be_true
    CUDNN.get_tensor_size_in_bytes(tensor).should eq 48
    CUDNN.destroy_tensor_descriptor(tensor)
  end

  it "print as the new ones, and reach the same fields" do
    LibCUDNN::X_DataFloat.to_s.should eq "Float"
    debug = LibCUDNN::DebugT.new(_version: 7)
    debug.status = LibCUDNN::X_StatusBadParam
    {debug.cudnn_version, debug._version, debug.cudnn_status}.should eq({7, 7, LibCUDNN::Status::BadParam})
  end
end

describe NVRTC do
  it "returns text, bytes and arrays of the size that the library states" do
    NVRTC.get_supported_archs.should contain 90
    with_kernel do |program|
      NVRTC.add_name_expression(program, "scale<2>")
      NVRTC.compile_program(program, ["--gpu-architecture=sm_90"])
      NVRTC.get_lowered_name(program, "scale<2>").should eq "_Z5scaleILi2EEvPf"
      NVRTC.get_ptx(program).should contain "0f40C00000" # 2 * 3 as a float
      NVRTC.get_ptx(program).bytesize.should eq NVRTC.get_ptx_size(program) - 1
      NVRTC.get_cubin(program)[0, 4].should eq "\x7FELF".to_slice
      NVRTC.get_cubin(program).size.should eq NVRTC.get_cubin_size(program)
    end
  end

  it "raises, and keeps the log" do
    program = NVRTC.create_program("int broken(", "broken.cu", nil, nil)
    error = expect_raises(NVRTC::Error, "nvrtcCompileProgram failed with NVRTC_ERROR_COMPILATION") do
      NVRTC.compile_program(program, [] of String)
    end
    error.status.error_compilation?.should be_true
    NVRTC.get_program_log(program).should contain "broken.cu(1): error"
    NVRTC.destroy_program(program)
  end
end

describe CUDART do
  it "returns a struct" do
    format = CUDART.create_channel_desc(8, 16, 0, 32, :float)
    {format.x, format.y, format.z, format.w, format.f.float?}.should eq({8, 16, 0, 32, true})
  end

  it "gives its own sentence as the reason" do
    error = expect_raises(CUDART::Error) { CUDART.set_device(-1) }
    error.reason.should eq String.new(LibCUDART.get_error_string(error.status))
    error.message.should match(/\AcudaSetDevice failed with cudaError\w+: \w/)
  end

  it "aligns what Crystal cannot" do
    rooms = Array.new(50) { |count| CUDART.aligned(LibCUDART::Double4_32a, count + 1) }
    rooms.each { |room| room.fill(LibCUDART::Double4_32a.new(w: room.size)) }
    GC.collect
    rooms.map { |room| room.to_unsafe.address % 32 }.uniq.should eq [0]
    rooms.map { |room| room.sum(&.w) }.should eq (1..50).map { |size| size * size }
  end

  it "checks a buffer's size and life before it reaches the GPU" do
    expect_raises(ArgumentError, "negative") { CUDART::DeviceBuffer(Int32).new(-1) }
    empty = CUDART::DeviceBuffer(Int32).open(0) do |buffer|
      expect_raises(ArgumentError, "holds 0 values") { buffer.copy_from([1]) }
      buffer
    end
    expect_raises(ArgumentError, "freed") { CUDART.memset(empty, 0, 0) }
  end
end

describe Dnnbind do
  it "keeps each kernel argument's own type" do
    arguments = Dnnbind.arguments(7, 2.5_f32, 9_i64)
    {arguments[0].as(Int32*).value, arguments[1].as(Float32*).value, arguments[2].as(Int64*).value}.should eq({7, 2.5, 9})
  end

  it "lets a failed clean-up raise, but not hide an earlier failure" do
    failing = Proc(Nil).new { CUDART.set_device(-1) }
    expect_raises(CUDART::Error) { Dnnbind.scoped(failing) { } }
    expect_raises(IndexError) { Dnnbind.scoped(failing) { raise IndexError.new } }
  end
end
