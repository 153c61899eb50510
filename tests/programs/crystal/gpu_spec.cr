# The parts of the modules that need a GPU and that the examples do not reach.
require "spec"
require "cuda"
require "cudart"
require "cudnn"

describe CUDART do
  it "copies a buffer both ways" do
    CUDART::DeviceBuffer.open(Slice[1_i64, 2_i64, 3_i64]) do |buffer|
      CUDART.memset(buffer, 0, 8)
      buffer.to_a.should eq [0, 2, 3]
      buffer.copy_from([4_i64, 5_i64, 6_i64]).to_a.should eq [4, 5, 6]
    end
  end

  it "frees after a block" do
    address = CUDART.malloc(1 << 20) do |memory|
      CUDART.pointer_get_attributes(memory).type.device?.should be_true
      memory
    end
    CUDART.pointer_get_attributes(address).type.unregistered?.should be_true
    address = CUDART::DeviceBuffer(UInt8).open(1 << 20, &.to_unsafe)
    CUDART.pointer_get_attributes(address).type.unregistered?.should be_true
  end

  it "raises when memory runs out" do
    error = expect_raises(CUDART::Error, "out of memory") { CUDART::DeviceBuffer(UInt8).new(1_i64 << 50) }
    error.status.memory_allocation?.should be_true
    LibCUDART.get_last_error.should eq error.status
  end

  it "answers a query with false while work is pending" do
    CUDART::DeviceBuffer(UInt8).open(1 << 30) do |buffer|
      CUDART.stream_create_with_flags(LibCUDART::STREAM_NON_BLOCKING) do |stream|
        200.times { CUDART.memset_async(buffer, 1, buffer.size, stream) }
        CUDART.stream_query(stream).should be_false
        CUDART.stream_synchronize(stream)
        CUDART.stream_query(stream).should be_true
      end
    end
  end

  it "counts a graph's nodes and edges before it fetches them" do
    CUDART.graph_create(0) do |graph|
      CUDART.graph_get_nodes(graph).should be_empty
      first = CUDART.graph_add_empty_node(graph, nil)
      second = CUDART.graph_add_empty_node(graph, [first])
      CUDART.graph_get_nodes(graph).size.should eq 2
      CUDART.graph_get_root_nodes(graph).should eq [first]
      CUDART.graph_get_edges(graph)[0..1].should eq({[first], [second]})
    end
  end

  it "shares streams with cuDNN and the driver" do
    CUDART.stream_create do |stream|
      CUDNN.create do |handle|
        CUDNN.set_stream(handle, stream)
        CUDA.stream_get_id(CUDNN.get_stream(handle)).should eq CUDART.stream_get_id(stream)
      end
    end
  end
end

describe CUDA do
  it "returns text" do
    CUDA.init(0)
    name = CUDART.get_device_properties(0).name
    CUDA.device_get_name(256, CUDA.device_get(0)).should eq String.new(name.to_unsafe)
  end

  it "raises with the driver's name and sentence" do
    expect_raises(CUDA::Error, "cuDeviceGet failed with CUDA_ERROR_INVALID_DEVICE: invalid device ordinal") do
      CUDA.device_get(1000)
    end
  end

  it "takes a struct by value, and an enum as flags" do
    CUDA.ctx_create(nil, LibCUDA::CtxFlags::SchedYield, 0) do
      (CUDA.ctx_get_flags & 7).should eq 2
      shape = LibCUDA::ArrayDescriptor.new(width: 8, height: 4, format: LibCUDA::ArrayFormat::AdFormatFloat, num_channels: 1)
      CUDA.array_create(shape) { |array| CUDA.array_get_descriptor(array).height }.should eq 4
    end
  end

  it "encodes a tensor map into aligned memory" do
    CUDA.ctx_create(nil, 0, 0) do
      pending! "tensor maps need compute capability 9" if CUDA.device_get_attribute(:compute_capability_major, 0) < 9
      CUDA::DeviceBuffer(Float32).open(64 * 64) do |buffer|
        map = CUDA.tensor_map_encode_tiled(:float32, buffer, [64, 64], [256_u64], [8, 8], [1, 1], :none, :none, :none, :none)
        (map.address % 128).should eq 0
        map.value.opaque.should contain buffer.address
        CUDA.tensor_map_replace_address(map, buffer.to_unsafe + 64)
        map.value.opaque.should contain buffer.address + 256
      end
    end
  end
end
