package hbase

import "testing"

func TestOldestHBase(t *testing.T) {
	for version, accepted := range map[string]bool{
		"1.7.2": true, "1.4.0": true, "1.3.6": false, "1.2.0-cdh5.16.2": false, "0.98.24": false, "": false,
	} {
		if err := checkHBase1(version); (err == nil) != accepted {
			t.Errorf("%q: %v", version, err)
		}
	}
}
