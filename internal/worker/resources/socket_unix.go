//go:build unix

package resources

import (
	"io"
	"net/netip"
	"os"
	"strconv"
	"syscall"
)

// A listeningSocket is a listener that is known only by its descriptor.
type listeningSocket struct {
	descriptor int
	// inode distinguishes the socket from a later file that reuses the descriptor.
	inode   uint64
	address netip.AddrPort
}

// AddListeningSocket records the socket with this descriptor. It ignores one that is not a TCP socket.
func (r *Registry) AddListeningSocket(groupID, descriptor int) {
	if address := getLocalAddress(descriptor); address.IsValid() {
		r.addResource(groupID, listeningSocket{descriptor, getInode(descriptor), address})
	}
}

// getInode returns 0 if descriptor is closed.
func getInode(descriptor int) uint64 {
	var status syscall.Stat_t
	if err := syscall.Fstat(descriptor, &status); err != nil {
		return 0
	}
	return status.Ino
}

func closeDescriptor(descriptor int) {
	_ = syscall.Close(descriptor) // the descriptor is released even on an error
}

// readDescriptorState returns false unless descriptor is a regular file, a directory, or a TCP listener
// if allowsListener is true.
func readDescriptorState(descriptor int, allowsListener bool) (state descriptorState, ok bool) {
	if getLocalAddress(descriptor).IsValid() {
		isListening, err := syscall.GetsockoptInt(descriptor, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN)
		return state, allowsListener && err == nil && isListening != 0
	}
	info, err := os.Stat("/dev/fd/" + strconv.Itoa(descriptor))
	if err != nil || (!info.Mode().IsRegular() && !info.IsDir()) {
		return state, false
	}
	offset, err := syscall.Seek(descriptor, 0, io.SeekCurrent)
	if info.IsDir() { // its entries are not its descriptor's state
		return descriptorState{offset: offset, mode: info.Mode()}, err == nil
	}
	return descriptorState{offset, info.Size(), info.Mode(), info.ModTime()}, err == nil
}

// getLocalAddress returns the zero value unless descriptor is a TCP socket.
func getLocalAddress(descriptor int) netip.AddrPort {
	if socketType, err := syscall.GetsockoptInt(descriptor, syscall.SOL_SOCKET, syscall.SO_TYPE); err != nil || socketType != syscall.SOCK_STREAM {
		return netip.AddrPort{}
	}
	address, _ := syscall.Getsockname(descriptor) // nil on error
	switch address := address.(type) {
	case *syscall.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *syscall.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr), uint16(address.Port))
	}
	return netip.AddrPort{}
}

func (s listeningSocket) ListenAddress() string { return s.address.String() }

func (s listeningSocket) IsReachable(reachable *Reachable) bool {
	return reachable.containsDescriptor(s.descriptor)
}

func (s listeningSocket) isOpen() bool {
	return getInode(s.descriptor) == s.inode && getLocalAddress(s.descriptor) == s.address
}

// close shuts down the socket, which frees the port and fails Accept, and the connections that it
// accepted, over which a client could still reach the handler. Their owners close the descriptors.
func (s listeningSocket) close() {
	if s.isOpen() {
		_ = syscall.Shutdown(s.descriptor, syscall.SHUT_RDWR) // only Linux supports this on a listener
	}
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(0) // a partial list is usable
	for _, name := range names {
		descriptor, _ := strconv.Atoi(name)
		local := getLocalAddress(descriptor)
		if local.Port() != s.address.Port() || (local != s.address && !s.address.Addr().IsUnspecified()) {
			continue
		}
		if _, err := syscall.Getpeername(descriptor); err == nil {
			_ = syscall.Shutdown(descriptor, syscall.SHUT_RDWR) // the peer may have closed it
		}
	}
}
