import com.google.protobuf.ByteString;
import io.grpc.Channel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.stub.StreamObserver;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import tensord.v1.*;

/** Makes a dense call, a sparse call and an upload. See docs/languages.md. */
public final class Example {
  private static final int CHUNK_BYTES = 1 << 20;

  public static void main(String[] args) {
    var address = args.length > 0 ? args[0] : "localhost:50051";
    var channel = ManagedChannelBuilder.forTarget(address).usePlaintext().build();
    try {
      run(channel);
    } finally {
      channel.shutdownNow();
    }
  }

  private static void run(Channel channel) {
    var ops = OpServiceGrpc.newBlockingStub(channel).withDeadlineAfter(1, TimeUnit.MINUTES);
    var tensors = TensorServiceGrpc.newBlockingStub(channel).withDeadlineAfter(1, TimeUnit.MINUTES);

    // A dense call. Results come in the form of the operands: here, number lists.
    var mm =
        BinaryRequest.newBuilder()
            .setA(dense(List.of(2L, 3L), List.of(1.0, 2.0, 3.0, 4.0, 5.0, 6.0)))
            .setB(dense(List.of(3L, 2L), List.of(7.0, 8.0, 9.0, 10.0, 11.0, 12.0)));
    Dense product = ops.mm(mm.build()).getOutputs(0).getDense();
    System.out.println("product: " + product.getShapeList() + " " + product.getValuesList());

    // A sparse call. The indices are a row and a column for each value.
    var add =
        SparseAddRequest.newBuilder()
            .setA(sparse(List.of(1000L, 1000L), List.of(0L, 1L, 999L, 2L), List.of(1.5, 2.0)))
            .setB(sparse(List.of(1000L, 1000L), List.of(999L, 2L, 40L, 7L), List.of(0.25, -3.0)));
    Sparse sum = ops.sparseAdd(add.build()).getOutputs(0).getSparse();
    System.out.println(
        "sum: " + sum.getIndices().getIntValuesList() + " " + sum.getValues().getValuesList());

    // An upload of 8 MB, which stays on the server until it is released.
    var samples = new float[2_000_000];
    for (int i = 0; i < samples.length; i++) {
      samples[i] = (float) Math.sqrt(i);
    }
    Resident resident = upload(channel, samples);
    try {
      var histc =
          HistcRequest.newBuilder()
              .setX(Tensor.newBuilder().setResident(resident))
              .setBins(4)
              .setMax(1600)
              .setOptions(CallOptions.newBuilder().setEncoding(Encoding.ENCODING_LISTS));
      Dense histogram = ops.histc(histc.build()).getOutputs(0).getDense();
      System.out.println("uploaded bytes: " + resident.getSizeBytes());
      System.out.println("histogram: " + histogram.getIntValuesList());
    } finally {
      tensors.release(ReleaseRequest.newBuilder().addHandles(resident.getHandle()).build());
    }
  }

  private static Tensor dense(List<Long> shape, List<Double> values) {
    return Tensor.newBuilder()
        .setDense(Dense.newBuilder().addAllShape(shape).addAllValues(values))
        .build();
  }

  private static Tensor sparse(List<Long> shape, List<Long> indices, List<Double> values) {
    return Tensor.newBuilder()
        .setSparse(
            Sparse.newBuilder()
                .addAllShape(shape)
                .setIndices(Dense.newBuilder().addAllIntValues(indices))
                .setValues(Dense.newBuilder().addAllValues(values)))
        .build();
  }

  private static Resident upload(Channel channel, float[] values) {
    var data = ByteBuffer.allocate(values.length * Float.BYTES).order(ByteOrder.LITTLE_ENDIAN);
    data.asFloatBuffer().put(values);

    var reply = new Reply<Resident>();
    var stream =
        TensorServiceGrpc.newStub(channel).withDeadlineAfter(1, TimeUnit.MINUTES).upload(reply);
    var header = UploadHeader.newBuilder().setDtype(DType.DTYPE_FLOAT32).addShape(values.length);
    stream.onNext(UploadRequest.newBuilder().setHeader(header).build());
    // onNext queues without limit; ClientCallStreamObserver.isReady can bound that memory.
    while (data.hasRemaining() && !reply.isDone()) {
      var chunk = ByteString.copyFrom(data, Math.min(CHUNK_BYTES, data.remaining()));
      stream.onNext(UploadRequest.newBuilder().setData(chunk).build());
    }
    stream.onCompleted();
    return reply.join();
  }

  /** The one response of a streaming call. */
  private static final class Reply<T> extends CompletableFuture<T> implements StreamObserver<T> {
    @Override
    public void onNext(T value) {
      complete(value);
    }

    @Override
    public void onError(Throwable error) {
      completeExceptionally(error);
    }

    @Override
    public void onCompleted() {}
  }
}
