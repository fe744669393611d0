package sink

import (
	"github.com/hbmr/hbmr/hbase"
	"github.com/hbmr/hbmr/loss"
	"github.com/hbmr/hbmr/mapreduce"
	"github.com/hbmr/hbmr/schema"
	"github.com/hbmr/hbmr/storage"
)

// Creation says when a missing table is created.
type Creation int

const (
	// CreateFromSchema creates it if the source has a schema to copy.
	CreateFromSchema Creation = iota
	// CreateFromFamilies also creates it, with default settings, if the source only names its families.
	CreateFromFamilies
	// CreateNever makes a missing table an error.
	CreateNever
)

// Table is a table that a job fills, and the way to write it.
type Table struct {
	Client *hbase.Client
	Name   schema.TableName
	Create Creation
	Allow  loss.Allowed

	// Write applies to live writes.
	Write hbase.WriteOptions

	// Bulkload writes HFiles and loads them, which bypasses the WAL.
	Bulkload bool
	// HFileOutput, if set, only writes HFiles for the table, into that folder.
	HFileOutput *storage.Path
	// Files reaches the cluster's file system, for Bulkload.
	Files *storage.Resolver
}

// Sink returns a sink for one job.
func (t Table) Sink(settings mapreduce.Settings) mapreduce.Sink {
	to := target{Table: t, log: settings.Logger()}
	switch {
	case t.HFileOutput != nil:
		return &hfileOutput{target: to, folder: Folder{Path: *t.HFileOutput}}
	case t.Bulkload:
		return &bulk{target: to}
	}
	return &live{target: to}
}
