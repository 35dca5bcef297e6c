//go:build linkname && unix

package goruntime

import (
	_ "net"    // defines listenFunc
	_ "unsafe" // for linkname
)

//go:linkname listenFunc net.listenFunc
var listenFunc func(descriptor, backlog int) error

// ObserveListeners makes package net call observe with the descriptor of each new listening socket.
func ObserveListeners(observe func(descriptor int)) {
	listen := listenFunc
	listenFunc = func(descriptor, backlog int) error {
		err := listen(descriptor, backlog)
		if err == nil {
			observe(descriptor)
		}
		return err
	}
}
