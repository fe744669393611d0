package cell

// Labels names the numbers in [TagVisibility] tags. Each cluster numbers its
// labels in the order of their creation. An empty name is unknown.
type Labels map[int32]string

// SystemLabel is the label that every cluster has, for its own use.
const SystemLabel = "system"

// InUse reports whether there is a label besides [SystemLabel].
func (l Labels) InUse() bool { return len(l) > 1 || len(l) == 1 && l.Number(SystemLabel) == 0 }

// Number returns a label's number, or 0 if there is no such label.
func (l Labels) Number(name string) int32 {
	for number, known := range l {
		if known == name {
			return number
		}
	}
	return 0
}

// Has reports whether there is a tag of that type.
func (t Tags) Has(kind TagType) bool {
	for found := range t.All() {
		if found == kind {
			return true
		}
	}
	return false
}
