package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

// connectionFile is what `tensord credentials` writes.
type connectionFile struct {
	Format  int
	Address string
	Token   string
	TLS     *struct{ CA, Name, Cert, Key string }
}

// connect dials the address, or else that of the connection file at path. Both may be empty.
func connect(address, path string) (*grpc.ClientConn, error) {
	file := connectionFile{Address: "localhost:50051"}
	if path != "" {
		if err := file.read(path); err != nil {
			return nil, fmt.Errorf("connection file %s: %w", path, err)
		}
	}
	if address == "" {
		address = file.Address
	}
	// From grpc-go 1.63 on, prefer insecure.NewCredentials to WithInsecure, and NewClient to Dial.
	options := []grpc.DialOption{grpc.WithInsecure()}
	if file.TLS != nil {
		config, err := file.tlsConfig()
		if err != nil {
			return nil, fmt.Errorf("connection file %s: %w", path, err)
		}
		options[0] = grpc.WithTransportCredentials(credentials.NewTLS(config))
	}
	if file.Token != "" {
		options = append(options, grpc.WithPerRPCCredentials(bearer(file.Token)))
	}
	return grpc.Dial(address, options...)
}

func (f *connectionFile) read(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), f); err != nil {
		return err
	}
	if f.Format != 1 {
		return fmt.Errorf("has format %d, but this program reads format 1", f.Format)
	}
	return nil
}

func (f *connectionFile) tlsConfig() (*tls.Config, error) {
	// Checking the certificate against the file's name lets any host name reach the server.
	config := &tls.Config{ServerName: f.TLS.Name}
	if f.TLS.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(f.TLS.CA)) {
			return nil, errors.New("tls.ca holds no PEM certificate")
		}
	}
	if f.TLS.Cert != "" {
		own, err := tls.X509KeyPair([]byte(f.TLS.Cert), []byte(f.TLS.Key))
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{own}
	}
	return config, nil
}

// bearer is a token that goes with every call.
type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

// RequireTransportSecurity is false because a server with --no-tls still needs its token.
func (bearer) RequireTransportSecurity() bool { return false }
