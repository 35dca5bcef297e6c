package symbol

// These are the names of the functions of packages syscall and unix that return descriptors as integers: in the
// first result, or else in the first argument. Generated code calls the worker's wrappers of them.
const (
	SyscallOpeners = commonOpeners + " Kqueue"
	UnixOpeners    = commonOpeners + " Eventfd MemfdCreate Openat2 PidfdOpen TimerfdCreate"
	commonOpeners  = "Accept Accept4 Creat Dup EpollCreate EpollCreate1 InotifyInit InotifyInit1 Open Openat Pipe Pipe2 Socket Socketpair"
)
