package hbase

import (
	"github.com/tsuna/gohbase/pb"

	"github.com/hbmr/hbmr/schema"
)

func tableName(name *pb.TableName) schema.TableName {
	return schema.TableName{Namespace: string(name.GetNamespace()), Qualifier: string(name.GetQualifier())}
}

func tableNameProto(name schema.TableName) *pb.TableName {
	return &pb.TableName{Namespace: []byte(name.Namespace), Qualifier: []byte(name.Qualifier)}
}

func tableSchema(message *pb.TableSchema) *schema.Table {
	table := &schema.Table{Name: tableName(message.TableName)}
	table.Attributes, table.Configuration = settings(message.Attributes, message.Configuration)
	for _, f := range message.ColumnFamilies {
		family := schema.Family{Name: string(f.Name)}
		family.Attributes, family.Configuration = settings(f.Attributes, f.Configuration)
		table.Families = append(table.Families, family)
	}
	return table
}

func tableSchemaProto(table *schema.Table) *pb.TableSchema {
	message := &pb.TableSchema{TableName: tableNameProto(table.Name)}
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
