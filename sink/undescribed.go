package sink

import (
	"context"
	"fmt"

	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/schema"
)

// checkUndescribed makes the checks that are left when the user may write a
// table but not read its schema, and names the others.
func (t *target) checkUndescribed(ctx context.Context) (err error) {
	t.schema = &schema.Table{Name: t.Name}
	without := fmt.Sprintf("without a CREATE or ADMIN grant on %s", t.Name)
	if t.Write.Durability.Unlogged(t.schema) {
		return fmt.Errorf("writes that skip the WAL, or do not wait for it, are safe only after a flush, which is refused %s; get that grant, or keep the WAL", without)
	}
	var families []schema.Family
	if t.input.Schema != nil {
		families = t.input.Schema.Families
	}
	for _, from := range families {
		if from.Encrypted() {
			err = t.Allow.Check(loss.Encryption, fmt.Sprintf("family %q of the source is encrypted, and %s nothing shows whether the target's is", from.Name, without))
		}
		if err == nil && t.input.Markers && from.NewVersionBehavior() {
			err = t.Allow.Check(loss.Ordering, fmt.Sprintf(
				"family %q of the source has NEW_VERSION_BEHAVIOR, where the order of writes, which a copy cannot keep, decides what a marker hides", from.Name))
		}
		if err != nil {
			return err
		}
	}
	unknown := "its VERSIONS or TTL hide cells that are written"
	if t.input.Markers {
		unknown += ", or how its KEEP_DELETED_CELLS and NEW_VERSION_BEHAVIOR treat delete markers"
	}
	t.log.Warn(fmt.Sprintf("%s, nothing shows whether %s", without, unknown))
	t.regions, err = t.Client.Regions(ctx, t.Name)
	return err
}
