package sink

import (
	"fmt"

	"github.com/hbmr/hbmr/loss"
)

// checkLoadable refuses a table that a bulk load cannot, or should not, fill.
func (t *target) checkLoadable() error {
	if err := t.Client.CheckBulkLoads(); err != nil {
		return err
	}
	return t.checkReplication()
}

func (t *target) checkReplication() error {
	for _, family := range t.receivingFamilies() {
		if family.Replicated() && !t.Client.Config().Bool(ReplicatesKey, false) {
			return t.Allow.Check(loss.Replication,
				fmt.Sprintf("family %q of %s is replicated, and its peers miss a bulk load unless the cluster has %s=true", family.Name, t.Name, ReplicatesKey))
		}
	}
	return nil
}

func (t *target) checkEncryption() error {
	for _, family := range t.receivingFamilies() {
		if family.Encrypted() {
			return t.Allow.Check(loss.Encryption,
				fmt.Sprintf("family %q of %s is encrypted, and these HFiles would hold its cells in the clear, unlike live writes", family.Name, t.Name))
		}
	}
	return nil
}
