package filter

import "slices"

// StripsValues reports whether the cells that pass can lack their values.
func (e *Expr) StripsValues() bool {
	return e != nil && (e.kind == keyOnly || slices.ContainsFunc(e.operands, (*Expr).StripsValues))
}
