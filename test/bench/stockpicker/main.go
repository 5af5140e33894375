// Stockpicker is the yardstick for the picker: an ext_proc server with grpc-go's
// defaults and the generated types, which does no work and always gives one reply.
//
//	stockpicker LISTEN DESTINATION
package main

import (
	"log"
	"net"
	"os"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/protobuf/types/known/structpb"

	"waypost/extproc/wire"
)

type server struct {
	extprocv3.UnimplementedExternalProcessorServer
	reply *extprocv3.ProcessingResponse
}

func (s server) Process(stream extprocv3.ExternalProcessor_ProcessServer) error {
	for {
		if _, err := stream.Recv(); err != nil {
			return nil
		}
		if err := stream.Send(s.reply); err != nil {
			return err
		}
	}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: stockpicker LISTEN DESTINATION")
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	metadata, err := structpb.NewStruct(map[string]any{wire.Namespace: map[string]any{wire.DestinationKey: os.Args[2]}})
	if err != nil {
		log.Fatal(err)
	}
	header := &corev3.HeaderValueOption{Header: &corev3.HeaderValue{Key: wire.DestinationKey, RawValue: []byte(os.Args[2])}}
	s, checks := grpc.NewServer(), health.NewServer()
	checks.SetServingStatus("readiness", healthpb.HealthCheckResponse_SERVING)
	healthpb.RegisterHealthServer(s, checks)
	extprocv3.RegisterExternalProcessorServer(s, server{reply: &extprocv3.ProcessingResponse{
		Response: &extprocv3.ProcessingResponse_RequestHeaders{RequestHeaders: &extprocv3.HeadersResponse{
			Response: &extprocv3.CommonResponse{HeaderMutation: &extprocv3.HeaderMutation{SetHeaders: []*corev3.HeaderValueOption{header}}},
		}},
		DynamicMetadata: metadata,
	}})
	log.Fatal(s.Serve(listener))
}
