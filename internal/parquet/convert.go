package parquet

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/hbmr/hbmr/internal/column"
)

// converter adds the bytes that HBase stores for a value in Parquet's plain
// encoding. A nil converter stands for the value itself.
type converter func(dst, plain []byte) ([]byte, error)

// meaning is what a column's annotation says about its values.
type meaning uint8

const (
	unmarked meaning = iota // no annotation, or that of a signed integer
	text
	decimal
	alwaysNull
	other // such as dates and unsigned integers, which have no one stored form
)

func meaningOf(element *format.SchemaElement) (m meaning, scale int32) {
	switch logical := element.LogicalType.Value.(type) {
	case nil:
	case *format.StringType, *format.EnumType, *format.JsonType:
		return text, 0
	case *format.DecimalType:
		return decimal, logical.Scale
	case *format.NullType:
		return alwaysNull, 0
	case *format.IntType:
		if logical.IsSigned {
			return unmarked, 0
		}
		return other, 0
	default:
		return other, 0
	}
	if !element.ConvertedType.Valid {
		return unmarked, 0
	}
	switch element.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum, deprecated.Json:
		return text, 0
	case deprecated.Decimal:
		return decimal, element.Scale.V
	case deprecated.Int8, deprecated.Int16, deprecated.Int32, deprecated.Int64:
		return unmarked, 0
	}
	return other, 0
}

// converterOf allows the conversions that change no value.
func converterOf(element *format.SchemaElement, t column.Type) (converter, error) {
	physical := element.Type.V
	isBytes := physical == format.ByteArray || physical == format.FixedLenByteArray
	isInteger := physical == format.Int32 || physical == format.Int64
	switch m, scale := meaningOf(element); {
	case m == alwaysNull:
		return func(dst, _ []byte) ([]byte, error) { return dst, damaged("a column of nulls has a value") }, nil
	case m == text && isBytes && t == column.String:
		return nil, nil
	case m == text && isBytes:
		return t.AppendStored, nil
	case m == decimal && t == column.Decimal && (isBytes || isInteger):
		return decimalConverter(scale, isInteger), nil
	case m != unmarked:
	case isBytes && (t == column.String || t == column.Hex || t == column.Base64):
		return nil, nil
	case physical == format.Int32 && t == column.Int, physical == format.Int64 && t == column.Long,
		physical == format.Float && t == column.Float, physical == format.Double && t == column.Double:
		return func(dst, plain []byte) ([]byte, error) { return appendReversed(dst, plain), nil }, nil
	case isInteger && (t == column.Short || t == column.Int || t == column.Long || t == column.Decimal):
		return func(dst, plain []byte) ([]byte, error) {
			var room [20]byte // text is the one way in that checks the range
			return t.AppendStored(dst, strconv.AppendInt(room[:0], column.Integer(appendReversed(room[:0], plain)), 10))
		}, nil
	case physical == format.Boolean && t == column.Bool:
		return func(dst, plain []byte) ([]byte, error) { return append(dst, -plain[0]), nil }, nil
	}
	has := physical.String()
	if logical := element.LogicalType.String(); logical != "" {
		has += " " + logical
	} else if m, _ := meaningOf(element); m != unmarked {
		has += " with an annotation"
	}
	return nil, fmt.Errorf("column %s is %s in the file, which cannot be stored as %s: cast it, or give its type in --columns", element.Name, has, t)
}

func appendReversed(dst, b []byte) []byte {
	dst = append(dst, b...)
	slices.Reverse(dst[len(dst)-len(b):])
	return dst
}

func decimalConverter(scale int32, littleEndian bool) converter {
	return func(dst, unscaled []byte) ([]byte, error) {
		var room [8]byte
		if littleEndian {
			unscaled = appendReversed(room[:0], unscaled)
		}
		return column.AppendDecimal(dst, scale, unscaled)
	}
}
