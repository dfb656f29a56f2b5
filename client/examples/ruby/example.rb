# frozen_string_literal: true

# Makes a dense call, a sparse call and an upload. See docs/languages.md.

require 'tensord/v1/op_service_services_pb'
require 'tensord/v1/tensor_service_services_pb'

V1 = Tensord::V1
CHUNK_BYTES = 1 << 20

def upload(tensors, values)
  data = values.pack('e*') # little-endian float32
  requests = Enumerator.new do |stream|
    stream << V1::UploadRequest.new(header: { dtype: :DTYPE_FLOAT32, shape: [values.size] })
    (0...data.bytesize).step(CHUNK_BYTES) do |offset|
      stream << V1::UploadRequest.new(data: data.byteslice(offset, CHUNK_BYTES))
    end
  end
  tensors.upload(requests)
end

def sparse(shape, indices, values)
  { sparse: { shape: shape, indices: { int_values: indices }, values: { values: values } } }
end

address = ARGV.fetch(0, 'localhost:50051')
ops = V1::OpService::Stub.new(address, :this_channel_is_insecure, timeout: 60)
tensors = V1::TensorService::Stub.new(address, :this_channel_is_insecure, timeout: 60)

# A dense call. Results come in the form of the operands: here, number lists.
request = V1::BinaryRequest.new(
  a: { dense: { shape: [2, 3], values: [1, 2, 3, 4, 5, 6] } },
  b: { dense: { shape: [3, 2], values: [7, 8, 9, 10, 11, 12] } }
)
product = ops.mm(request).outputs.first.dense
puts "product: #{product.shape.to_a} #{product.values.to_a}"

# A sparse call. The indices are a row and a column for each value.
request = V1::SparseAddRequest.new(
  a: sparse([1000, 1000], [0, 1, 999, 2], [1.5, 2]),
  b: sparse([1000, 1000], [999, 2, 40, 7], [0.25, -3])
)
sum = ops.sparse_add(request).outputs.first.sparse
puts "sum: #{sum.indices.int_values.to_a} #{sum.values.values.to_a}"

# An upload of 8 MB, which stays on the server until it is released.
resident = upload(tensors, Array.new(2_000_000) { |i| Math.sqrt(i) })
begin
  request = V1::HistcRequest.new(
    x: { resident: resident }, bins: 4, max: 1600, options: { encoding: :ENCODING_LISTS }
  )
  histogram = ops.histc(request).outputs.first.dense
  puts "uploaded bytes: #{resident.size_bytes}"
  puts "histogram: #{histogram.int_values.to_a}"
ensure
  tensors.release(V1::ReleaseRequest.new(handles: [resident.handle]))
end
