//go:build linkname && (amd64 || arm64)

package goruntime

import (
	_ "net" // declares connectFunc
	"syscall"
	_ "unsafe" // for linkname
)

//go:linkname connectFunc net.connectFunc
var connectFunc func(int, syscall.Sockaddr) error

//go:linkname acceptFunc internal/poll.Accept4Func
var acceptFunc func(int, int) (int, syscall.Sockaddr, error)

// ObserveAccepts makes package net call onAccept after each attempt to accept a connection, on the
// accepting goroutine. isExternal is true if there is a connection, and this process did not dial it.
// Call it once, before any use of the network.
func ObserveAccepts(onAccept func(isExternal bool)) {
	type ports struct{ client, server int }
	var mu UntrackedMutex
	dialed := map[ports]bool{} // not yet accepted; guarded by mu
	connect := connectFunc
	connectFunc = func(socket int, server syscall.Sockaddr) error {
		// A loopback connection can be accepted before connect returns. The socket does not block.
		mu.Lock()
		defer mu.Unlock()
		err := connect(socket, server)
		if port := getLocalPort(socket); port != 0 {
			dialed[ports{port, getPort(server)}] = true
		}
		return err
	}
	accept := acceptFunc
	acceptFunc = func(listener, flags int) (int, syscall.Sockaddr, error) {
		socket, client, err := accept(listener, flags)
		isExternal := false
		if err == nil {
			key := ports{getPort(client), getLocalPort(socket)}
			mu.Lock()
			isExternal = !dialed[key]
			delete(dialed, key)
			mu.Unlock()
		}
		onAccept(isExternal)
		return socket, client, err
	}
}

func getLocalPort(socket int) int {
	address, _ := syscall.Getsockname(socket) // nil has no port
	return getPort(address)
}

// getPort returns 0 unless address is an IP address.
func getPort(address syscall.Sockaddr) int {
	switch address := address.(type) {
	case *syscall.SockaddrInet4:
		return address.Port
	case *syscall.SockaddrInet6:
		return address.Port
	}
	return 0
}
