package sink

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/schema"
)

// checkUndescribed makes the checks that are left when the user may write a
// table but not read its schema.
func (t *target) checkUndescribed(ctx context.Context) (err error) {
	t.schema = &schema.Table{Name: t.Name}
	without := fmt.Sprintf("without a CREATE or ADMIN grant on %s", t.Name)
	if t.Write.Durability.Unlogged(t.schema) {
		return fmt.Errorf("writes that skip the WAL, or do not wait for it, are safe only after a flush, which is refused %s; get that grant, or keep the WAL", without)
	}
	switch {
	case t.input.Schema != nil || t.input.Undescribed:
		if err := t.checkUnseen(); err != nil {
			return err
		}
	// For any other input the target's settings rule, and only the count is missing.
	// Text without timestamps has nothing to hide.
	case t.input.Versions != 1 || t.input.ClusterID != "":
		t.log.Warn(without + ", the run cannot count the cells that its VERSIONS or TTL hide")
	}
	t.regions, err = t.Client.Regions(ctx, t.Name)
	return err
}

// checkUnseen is checkLosses where this user may not read one of the schemas. It
// takes that one for the worst, and names all of the risks at once.
func (t *target) checkUnseen() error {
	type test = func(schema.Family) bool
	sourceMay := func(has test) bool { return t.input.Undescribed || slices.ContainsFunc(t.input.Schema.Families, has) }
	targetMayLack := func(has test) bool {
		return t.undescribed || slices.ContainsFunc(t.receivingFamilies(), func(f schema.Family) bool { return !has(f) })
	}
	var kinds, risks []string
	for _, risk := range []struct {
		possible    bool
		kind        loss.Kind
		description string
	}{
		// A target that can be seen has its hidden cells counted.
		{t.undescribed && t.input.Versions != 1 && sourceMay(func(f schema.Family) bool { return f.Versions() > 1 }), loss.Versions, "keeps fewer versions"},
		{t.undescribed, loss.TTL, "has a shorter TTL"},
		{t.input.Markers && sourceMay(schema.Family.KeepsDeletedCells) && targetMayLack(schema.Family.KeepsDeletedCells), loss.Deleted, "drops deleted cells"},
		{t.input.Markers, loss.Ordering, "lets markers hide other cells (NEW_VERSION_BEHAVIOR)"},
		{sourceMay(schema.Family.Encrypted) && targetMayLack(schema.Family.Encrypted), loss.Encryption, "stores encrypted cells in the clear"},
	} {
		if risk.possible && !t.Allow.Has(risk.kind) {
			kinds, risks = append(kinds, string(risk.kind)), append(risks, risk.description)
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	return fmt.Errorf("without a CREATE or ADMIN grant on both tables, nothing shows whether %s, unlike its source, %s; get the grant or, to accept that, pass --allow %s",
		t.Name, strings.Join(risks, ", or "), strings.Join(kinds, ","))
}
