package dial

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"nodefit.io/nodefit/probes/host"
)

const (
	maxMessage = 1 << 20
	// grpcBuffer suits one small call; the default would allocate 64 KiB for each check.
	grpcBuffer = 2 << 10
)

// GRPC connects to a server, runs call, and closes the connection. A nil config
// means no TLS. status.Code gives the code of an error that the server returned.
func GRPC[T any](ctx context.Context, h *host.Host, address string, config *tls.Config,
	call func(context.Context, grpc.ClientConnInterface) (T, error),
) (T, error) {
	var none T
	ctx, cancel := withDefaultTimeout(ctx)
	defer cancel()
	// gRPC would flatten a failure to connect into text, so connect first.
	conn, err := Conn(ctx, h, address)
	if err != nil {
		return none, err
	}
	defer conn.Close()
	once := make(chan net.Conn, 1)
	once <- conn

	authority := address
	if _, ok := SocketPath(address); ok {
		authority = "localhost"
	}
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	client, err := grpc.NewClient("passthrough:///"+authority,
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			select {
			case conn := <-once:
				return conn, nil
			default:
				return nil, errClosed
			}
		}),
		grpc.WithTransportCredentials(security),
		grpc.WithUserAgent(userAgent),
		grpc.WithDisableRetry(),
		grpc.WithReadBufferSize(grpcBuffer),
		grpc.WithWriteBufferSize(grpcBuffer),
		grpc.WithStaticStreamWindowSize(maxMessage), // no pings to size the window
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
	)
	if err != nil {
		return none, stableError(ctx, address, err)
	}
	defer client.Close()
	answer, err := call(ctx, client)
	return answer, stableError(ctx, address, shortenStatus(err))
}

// statusError is a gRPC status in fewer words.
type statusError struct{ status *status.Status }

func (e statusError) GRPCStatus() *status.Status { return e.status }

func (e statusError) Error() string {
	return fmt.Sprintf("%s: %s", e.status.Code(), e.status.Message())
}

func shortenStatus(err error) error {
	s, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case s.Code() == codes.DeadlineExceeded:
		return context.DeadlineExceeded
	case s.Code() == codes.Unavailable && fromTransport(s.Message()):
		return errClosed
	}
	return statusError{s}
}

// fromTransport recognises gRPC's own messages about a broken connection, which
// include the client's port and so differ each time. It leaves out TLS errors,
// whose text the operator needs.
func fromTransport(message string) bool {
	if strings.Contains(message, "tls: ") {
		return false
	}
	for _, prefix := range []string{"connection error", "error reading from server", "closing transport", "write ", "read "} {
		if strings.HasPrefix(message, prefix) {
			return true
		}
	}
	return false
}
