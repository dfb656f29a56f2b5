package main

import (
	"context"

	"google.golang.org/protobuf/types/known/anypb"

	pb "example/tensord/v1"
)

func squareAndAdd(ctx context.Context, programs pb.ProgramServiceClient, x *pb.Tensor) (*pb.Dense, error) {
	square, err := anypb.New(&pb.UnaryRequest{X: ref("x")})
	if err != nil {
		return nil, err
	}
	one := &pb.Tensor{Kind: &pb.Tensor_Scalar{Scalar: &pb.Scalar{Kind: &pb.Scalar_Value{Value: 1}}}}
	add, err := anypb.New(&pb.BinaryRequest{A: ref("squared"), B: one})
	if err != nil {
		return nil, err
	}
	program := &pb.Program{
		Steps: []*pb.Step{{Repeat: &pb.Repeat{Times: 3, Steps: []*pb.Step{
			{Op: "Square", Request: square, Results: []string{"squared"}},
			{Op: "Add", Request: add, Results: []string{"x"}},
		}}}},
		Outputs: []string{"x"},
	}
	result, err := programs.Run(ctx, &pb.RunRequest{
		Source: &pb.RunRequest_Program{Program: program},
		Inputs: map[string]*pb.Tensor{"x": x},
	})
	if err != nil {
		return nil, err
	}
	return result.Outputs[0].GetDense(), nil
}

// ref names an input of a program, or the result of an earlier step.
func ref(name string) *pb.Tensor {
	return &pb.Tensor{Kind: &pb.Tensor_Ref{Ref: name}}
}
