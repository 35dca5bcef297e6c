package resources

import (
	"os"
	"slices"
	"strconv"

	"gotestcell/internal/worker/goruntime"
)

// A raw descriptor is an integer from a function such as syscall.Open. The user's code owns it until it closes it, or
// until os.NewFile wraps it. No pointer refers to it, so it counts as kept if an output has an equal integer.

// rawTable has the open raw descriptors, and the closes that no rollback can revert.
type rawTable struct {
	mu       goruntime.UntrackedMutex
	byNumber map[int]rawDescriptor
	// closedNames has the names of the descriptors of other groups that each task group has closed, by group id.
	closedNames map[int][]string
}

type rawDescriptor struct {
	number, groupID int
	// inode distinguishes the descriptor from a later one, if a library has closed it.
	inode uint64
}

func (d rawDescriptor) isOpen() bool { return getInode(d.number) == d.inode && d.inode != 0 }

// describeDescriptor returns the name of the open descriptor number in a notice.
func describeDescriptor(number int) string {
	defer goruntime.SetLabel(goruntime.GetLabel())
	goruntime.SetLabel(nil) // the access log ignores a goroutine without a label
	if target, err := os.Readlink("/dev/fd/" + strconv.Itoa(number)); err == nil {
		return "the descriptor of " + target
	}
	return "descriptor " + strconv.Itoa(number)
}

// AddRawDescriptor records that the group groupID has opened the descriptor number.
func (r *Registry) AddRawDescriptor(groupID, number int) {
	added := rawDescriptor{number, groupID, getInode(number)}
	r.raw.mu.Lock()
	defer r.raw.mu.Unlock()
	if r.raw.byNumber == nil {
		r.raw.byNumber = map[int]rawDescriptor{}
		r.raw.closedNames = map[int][]string{}
	}
	r.raw.byNumber[number] = added
}

// RemoveRawDescriptor must precede the close of the descriptor number by the group groupID.
func (r *Registry) RemoveRawDescriptor(groupID, number int) {
	removed, found := r.raw.findDescriptor(func() int { return number })
	r.raw.removeDescriptor(number)
	if !found || removed.groupID == groupID {
		return
	}
	name := describeDescriptor(number)
	r.raw.mu.Lock()
	defer r.raw.mu.Unlock()
	if !slices.Contains(r.raw.closedNames[groupID], name) {
		r.raw.closedNames[groupID] = append(r.raw.closedNames[groupID], name)
	}
}

func (t *rawTable) removeDescriptor(number int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byNumber, number)
}

// findDescriptor returns the open raw descriptor with the result of getNumber, which it calls only if t has any.
func (t *rawTable) findDescriptor(getNumber func() int) (descriptor rawDescriptor, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.byNumber) > 0 {
		descriptor, found = t.byNumber[getNumber()]
	}
	return descriptor, found && descriptor.isOpen()
}

func (t *rawTable) hasGroup(groupID int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, descriptor := range t.byNumber {
		if descriptor.groupID == groupID {
			return true
		}
	}
	return false
}

// removeGroups returns the descriptors that the groups groupIDs have opened, except for those that isKept selects,
// and the names of those that they have closed.
func (t *rawTable) removeGroups(groupIDs []int, isKept func(number int) bool) (opened []rawDescriptor, closedNames []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for number, descriptor := range t.byNumber {
		if slices.Contains(groupIDs, descriptor.groupID) && !isKept(number) {
			opened = append(opened, descriptor)
			delete(t.byNumber, number)
		}
	}
	for _, groupID := range groupIDs {
		closedNames = append(closedNames, t.closedNames[groupID]...)
		delete(t.closedNames, groupID)
	}
	slices.SortFunc(opened, func(a, b rawDescriptor) int { return a.number - b.number })
	return opened, closedNames
}
