package message

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
)

// Connection is the content of a connection file.
type Connection struct {
	Transport       string `json:"transport"`
	IP              string `json:"ip"`
	ShellPort       int    `json:"shell_port"`
	ControlPort     int    `json:"control_port"`
	StdinPort       int    `json:"stdin_port"`
	IOPubPort       int    `json:"iopub_port"`
	HeartbeatPort   int    `json:"hb_port"`
	Key             string `json:"key"`
	SignatureScheme string `json:"signature_scheme"`
}

// ReadConnection reads and validates the connection file at path.
func ReadConnection(path string) (Connection, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Connection{}, fmt.Errorf("reading the connection file: %w", err)
	}
	var file struct {
		Connection
		Key      *string `json:"key"`
		CurveKey string  `json:"curve_secretkey"`
	}
	switch err := json.Unmarshal(data, &file); {
	case err != nil:
		return Connection{}, fmt.Errorf("connection file %s: %w", path, err)
	case file.Key == nil:
		return Connection{}, fmt.Errorf("connection file %s has no key", path)
	case file.CurveKey != "":
		return Connection{}, fmt.Errorf("connection file %s requires CurveZMQ encryption, which is not supported", path)
	}
	file.Connection.Key = *file.Key
	for _, port := range file.Ports() {
		if *port <= 0 {
			return Connection{}, fmt.Errorf("connection file %s does not specify all five ports", path)
		}
	}
	return file.Connection, nil
}

// Ports returns pointers to the shell, control, stdin, iopub and heartbeat ports, in that order.
func (c *Connection) Ports() []*int {
	return []*int{&c.ShellPort, &c.ControlPort, &c.StdinPort, &c.IOPubPort, &c.HeartbeatPort}
}

// Address returns the arguments of net.Listen and net.Dial for port.
func (c *Connection) Address(port int) (network, address string, err error) {
	switch {
	case c.IP == "": // package net would listen on every interface
		return "", "", fmt.Errorf("the connection has no ip")
	case c.Transport == "ipc":
		return "unix", c.IP + "-" + strconv.Itoa(port), nil
	case c.Transport != "tcp":
		return "", "", fmt.Errorf("unknown transport %q: use tcp or ipc", c.Transport)
	case c.IP == "*":
		return "tcp", ":" + strconv.Itoa(port), nil
	}
	return "tcp", net.JoinHostPort(c.IP, strconv.Itoa(port)), nil
}
