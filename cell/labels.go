package cell

import (
	"cmp"
	"maps"
)

// Labels names the numbers in [TagVisibility] tags. Each cluster numbers its
// labels in the order of their creation. An empty name is unknown.
type Labels map[int32]string

// SystemLabel is the label that every cluster has, for its own use.
const SystemLabel = "system"

// InUse reports whether there is a label besides [SystemLabel].
func (l Labels) InUse() bool { return len(l) > 1 || len(l) == 1 && l.Number(SystemLabel) == 0 }

// With returns l, and from more the names that it lacks.
func (l Labels) With(more Labels) Labels {
	if len(more) == 0 {
		return l
	}
	all := maps.Clone(more)
	for number, name := range l {
		all[number] = cmp.Or(name, all[number])
	}
	return all
}

// Number returns a label's number, or 0 if there is no such label.
func (l Labels) Number(name string) int32 {
	for number, known := range l {
		if known == name {
			return number
		}
	}
	return 0
}
