package router

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// encoded is a message that passes through in the buffers in which it arrived. Sending it frees them.
type encoded struct {
	buffers mem.BufferSlice
	edits   []edit
}

// codec is gRPC's own, but for encoded messages.
type codec struct{}

var protobuf = encoding.GetCodecV2(proto.Name)

func (codec) Name() string { return proto.Name }

func (codec) Marshal(message any) (mem.BufferSlice, error) {
	if e, is := message.(*encoded); is {
		return e.buffers, nil
	}
	return protobuf.Marshal(message)
}

func (codec) Unmarshal(data mem.BufferSlice, message any) error {
	if e, is := message.(*encoded); is {
		data.Ref()
		e.buffers = data
		return nil
	}
	return protobuf.Unmarshal(data, message)
}
