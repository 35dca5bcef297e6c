//go:build !linux || !amd64 || race

package rt

// HasExecutionMarks is true if generated code keeps its stores to ExecutionMarks.
const HasExecutionMarks = false
