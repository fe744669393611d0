// Package descriptor converts table names and schemas to and from the messages
// that servers send and files hold.
package descriptor

import (
	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/schema"
)

// Name reads a table's name.
func Name(name *pb.TableName) schema.TableName {
	return schema.TableName{Namespace: string(name.GetNamespace()), Qualifier: string(name.GetQualifier())}
}

// NameProto is the inverse of [Name].
func NameProto(name schema.TableName) *pb.TableName {
	return &pb.TableName{Namespace: []byte(name.Namespace), Qualifier: []byte(name.Qualifier)}
}

// Table reads a table's schema.
func Table(message *pb.TableSchema) *schema.Table {
	table := &schema.Table{Name: Name(message.TableName)}
	table.Attributes, table.Configuration = settings(message.Attributes, message.Configuration)
	for _, f := range message.ColumnFamilies {
		family := schema.Family{Name: string(f.Name)}
		family.Attributes, family.Configuration = settings(f.Attributes, f.Configuration)
		table.Families = append(table.Families, family)
	}
	return table
}

// TableProto is the inverse of [Table].
func TableProto(table *schema.Table) *pb.TableSchema {
	message := &pb.TableSchema{TableName: NameProto(table.Name)}
	message.Attributes, message.Configuration = settingsProto(table.Attributes, table.Configuration)
	for _, family := range table.Families {
		f := &pb.ColumnFamilySchema{Name: []byte(family.Name)}
		f.Attributes, f.Configuration = settingsProto(family.Attributes, family.Configuration)
		message.ColumnFamilies = append(message.ColumnFamilies, f)
	}
	return message
}

func settings(bytePairs []*pb.BytesBytesPair, textPairs []*pb.NameStringPair) (attributes, configuration schema.Settings) {
	for _, pair := range bytePairs {
		attributes = append(attributes, schema.Setting{Key: string(pair.First), Value: string(pair.Second)})
	}
	for _, pair := range textPairs {
		configuration = append(configuration, schema.Setting{Key: pair.GetName(), Value: pair.GetValue()})
	}
	return attributes, configuration
}

func settingsProto(attributes, configuration schema.Settings) (bytePairs []*pb.BytesBytesPair, textPairs []*pb.NameStringPair) {
	for _, s := range attributes {
		bytePairs = append(bytePairs, &pb.BytesBytesPair{First: []byte(s.Key), Second: []byte(s.Value)})
	}
	for _, s := range configuration {
		textPairs = append(textPairs, &pb.NameStringPair{Name: &s.Key, Value: &s.Value})
	}
	return bytePairs, textPairs
}
