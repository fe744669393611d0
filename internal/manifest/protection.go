package manifest

import (
	"github.com/hbmr/hbmr/cell"
	"github.com/hbmr/hbmr/internal/visibility"
)

// Protection is the cell security that exported cells have.
type Protection struct {
	// Labels holds each number in their visibility tags.
	Labels cell.Labels `json:"labels,omitempty"`
	ACLs   bool        `json:"acls,omitempty"`
}

// Note adds what cells have, with the names that their cluster gives its labels.
func (p *Protection) Note(cells cell.Block, names cell.Labels) {
	for c := range cells.Cells() {
		for kind, payload := range c.Tags().All() {
			if p.ACLs = p.ACLs || kind == cell.TagACL; kind != cell.TagVisibility {
				continue
			}
			if p.Labels == nil {
				p.Labels = cell.Labels{}
			}
			for number := range visibility.Numbers(payload) {
				number = max(number, -number)
				p.Labels[number] = names[number]
			}
		}
	}
}

// Add adds what other cells of the same cluster have.
func (p *Protection) Add(other Protection) {
	p.Labels, p.ACLs = p.Labels.With(other.Labels), p.ACLs || other.ACLs
}
