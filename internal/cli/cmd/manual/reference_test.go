package main

import (
	"os"
	"testing"

	"github.com/hbmr/hbmr/internal/cli"
)

func TestReferenceIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(page) != reference(cli.Commands()) {
		t.Error("docs/reference.md differs from the help; run: make reference")
	}
}
