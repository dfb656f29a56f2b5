// Example makes a dense call, a sparse call, an upload and a program. See docs/languages.md.
package main

//go:generate sh -c "protoc -I ../../../proto --go_out=. --go-grpc_out=. ../../../proto/tensord/v1/*.proto"

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"time"

	pb "example/tensord/v1"
)

const chunkBytes = 1 << 20

func main() {
	credentials := flag.String("credentials", os.Getenv("TENSORD_CREDENTIALS"), "a connection file")
	flag.Parse()
	if err := run(flag.Arg(0), *credentials); err != nil {
		log.Fatal(err)
	}
}

func run(address, credentials string) error {
	conn, err := connect(address, credentials)
	if err != nil {
		return err
	}
	defer conn.Close()
	ops, tensors := pb.NewOpServiceClient(conn), pb.NewTensorServiceClient(conn)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	// A dense call. Results come in the form of the operands: here, number lists.
	result, err := ops.Mm(ctx, &pb.BinaryRequest{
		A: dense([]int64{2, 3}, 1, 2, 3, 4, 5, 6),
		B: dense([]int64{3, 2}, 7, 8, 9, 10, 11, 12),
	})
	if err != nil {
		return err
	}
	product := result.Outputs[0].GetDense()
	fmt.Println("product:", product.Shape, product.Values)

	// A sparse call. The indices are a row and a column for each value.
	result, err = ops.SparseAdd(ctx, &pb.SparseAddRequest{
		A: sparse([]int64{1000, 1000}, []int64{0, 1, 999, 2}, 1.5, 2),
		B: sparse([]int64{1000, 1000}, []int64{999, 2, 40, 7}, 0.25, -3),
	})
	if err != nil {
		return err
	}
	sum := result.Outputs[0].GetSparse()
	fmt.Println("sum:", sum.Indices.IntValues, sum.Values.Values)

	// An upload of 8 MB, which stays on the server until it is released.
	samples := make([]float32, 2_000_000)
	for i := range samples {
		samples[i] = float32(math.Sqrt(float64(i)))
	}
	resident, err := upload(ctx, tensors, samples)
	if err != nil {
		return err
	}
	defer tensors.Release(ctx, &pb.ReleaseRequest{Handles: []string{resident.Handle}})
	bins := int64(4)
	result, err = ops.Histc(ctx, &pb.HistcRequest{
		X:       &pb.Tensor{Kind: &pb.Tensor_Resident{Resident: resident}},
		Bins:    &bins,
		Max:     1600,
		Options: &pb.CallOptions{Encoding: pb.Encoding_ENCODING_LISTS},
	})
	if err != nil {
		return err
	}
	fmt.Println("uploaded bytes:", resident.SizeBytes)
	fmt.Println("histogram:", result.Outputs[0].GetDense().IntValues)

	// A program: three rounds of x = x * x + 1, in one call.
	last, err := squareAndAdd(ctx, pb.NewProgramServiceClient(conn), dense([]int64{2}, 0, 1))
	if err != nil {
		return err
	}
	fmt.Println("program:", last.Values)
	return nil
}

func dense(shape []int64, values ...float64) *pb.Tensor {
	return &pb.Tensor{Kind: &pb.Tensor_Dense{Dense: &pb.Dense{Shape: shape, Values: values}}}
}

func sparse(shape, indices []int64, values ...float64) *pb.Tensor {
	return &pb.Tensor{Kind: &pb.Tensor_Sparse{Sparse: &pb.Sparse{
		Shape:   shape,
		Indices: &pb.Dense{IntValues: indices},
		Values:  &pb.Dense{Values: values},
	}}}
}

func upload(ctx context.Context, tensors pb.TensorServiceClient, values []float32) (*pb.Resident, error) {
	var data bytes.Buffer
	if err := binary.Write(&data, binary.LittleEndian, values); err != nil {
		return nil, err
	}
	stream, err := tensors.Upload(ctx)
	if err != nil {
		return nil, err
	}
	header := &pb.UploadHeader{Dtype: pb.DType_DTYPE_FLOAT32, Shape: []int64{int64(len(values))}}
	err = stream.Send(&pb.UploadRequest{Header: header})
	for err == nil && data.Len() > 0 {
		err = stream.Send(&pb.UploadRequest{Data: data.Next(chunkBytes)})
	}
	// EOF means that the server ended the call, and CloseAndRecv says why.
	if err != nil && err != io.EOF {
		return nil, err
	}
	return stream.CloseAndRecv()
}
