package verify

// Kind says how a row or a cell differs.
type Kind uint8

// The kinds of difference.
const (
	Missing   Kind = iota // only the source has it
	Extra                 // only the target has it
	Different             // both have it, with other contents
)

// String returns the kind's name in the output.
func (k Kind) String() string { return [...]string{"missing", "extra", "different"}[k] }

// Tally counts rows or cells by their outcome.
type Tally struct {
	Equal, Missing, Extra, Different int64
}

// Differences returns how many were not equal.
func (t Tally) Differences() int64 { return t.Missing + t.Extra + t.Different }

// Add adds all of other.
func (t *Tally) Add(other Tally) {
	*t = Tally{t.Equal + other.Equal, t.Missing + other.Missing, t.Extra + other.Extra, t.Different + other.Different}
}

func (t *Tally) of(kind Kind) *int64 { return [...]*int64{&t.Missing, &t.Extra, &t.Different}[kind] }

// Counts is the outcome of a comparison.
type Counts struct{ Rows, Cells Tally }

// Row is a row that differs.
type Row struct {
	Key   []byte
	Kind  Kind
	Cells Tally
	// Outcome says what [Run] made of the row after that.
	Outcome Outcome
}

// Outcome is what became of a row that differs.
type Outcome uint8

// The outcomes.
const (
	Found      Outcome = iota // nothing more was done
	Changing                  // it differed in another way at each reading
	Repaired                  // it is equal now
	Unrepaired                // it still differs after the repair
)

// String returns the outcome's name in the output.
func (o Outcome) String() string { return [...]string{"", "changing", "repaired", "unrepaired"}[o] }

// kindOfRow names the difference of a row that has these cells.
func (t Tally) kindOfRow() Kind {
	switch t.Equal + t.Differences() {
	case t.Missing:
		return Missing
	case t.Extra:
		return Extra
	}
	return Different
}

// add counts a row that has these cells, or takes it out again if sign is -1.
func (c *Counts) add(cells Tally, sign int64) {
	c.Cells.Add(Tally{sign * cells.Equal, sign * cells.Missing, sign * cells.Extra, sign * cells.Different})
	if cells.Differences() > 0 {
		*c.Rows.of(cells.kindOfRow()) += sign
	} else if cells.Equal > 0 {
		c.Rows.Equal += sign
	}
}
