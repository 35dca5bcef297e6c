package wire

// The worker's stdout and stderr are separate pipes, so that they include the output of child
// processes and C code. Before each message the worker writes a marker to both, and the kernel
// dispatches the message only after it has read both markers. That orders text, displays and replies.

// NewMarker returns the marker for a secret that both sides share. It is not valid UTF-8.
func NewMarker(secret string) []byte { return []byte("\xff\x00" + secret) }
