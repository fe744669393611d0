package filter

import (
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/proto"
)

// The flags of java.util.regex.Pattern.
const (
	javaCaseInsensitive int32 = 0x02
	javaDotAll          int32 = 0x20
)

// Proto returns the filter for a scan request, or nil for no filter. It is
// right only for a filter that is not [Expr.Sequential]. The server does not stop
// early by itself, so limit the scan to [Expr.Rows].
func (e *Expr) Proto() *pb.Filter {
	if e == nil {
		return nil
	}
	if e.noticesFamilyOrder() {
		// An empty list passes everything, and makes every family essential.
		e = And(e, &Expr{kind: opAnd})
	}
	return e.proto()
}

func (e *Expr) proto() *pb.Filter {
	class, message := string(e.kind), proto.Message(nil)
	switch e.kind {
	case opAnd, opOr:
		list := &pb.FilterList{Operator: pb.FilterList_MUST_PASS_ALL.Enum()}
		if e.kind == opOr {
			list.Operator = pb.FilterList_MUST_PASS_ONE.Enum()
		}
		for _, operand := range e.operands {
			list.Filters = append(list.Filters, operand.proto())
		}
		class, message = "FilterList", list
	case opSkip:
		class, message = "SkipFilter", &pb.SkipFilter{Filter: e.operands[0].proto()}
	case opWhile:
		class, message = "WhileMatchFilter", &pb.WhileMatchFilter{Filter: e.operands[0].proto()}
	case rowCompare, rowPrefix, inclusiveStop:
		// PrefixFilter reads past the end of a key that is shorter than the prefix,
		// and may then end the scan. A RowFilter remembers nothing between rows.
		class, message = string(rowCompare), &pb.RowFilter{CompareFilter: e.test.proto()}
	case familyCompare:
		message = &pb.FamilyFilter{CompareFilter: e.test.proto()}
	case qualifierCompare:
		message = &pb.QualifierFilter{CompareFilter: e.test.proto()}
	case valueCompare:
		message = &pb.ValueFilter{CompareFilter: e.test.proto()}
	case firstKeyOnly:
		message = &pb.FirstKeyOnlyFilter{}
	case keyOnly:
		message = &pb.KeyOnlyFilter{LenAsVal: &e.lengthAsValue}
	case page:
		message = &pb.PageFilter{PageSize: &e.limit}
	case columnCountGet:
		message = &pb.ColumnCountGetFilter{Limit: new(int32(e.limit))}
	case columnPagination:
		message = &pb.ColumnPaginationFilter{Limit: new(int32(e.limit)), Offset: new(int32(e.offset))}
	case columnPrefix:
		message = &pb.ColumnPrefixFilter{Prefix: e.prefixes[0]}
	case multipleColumnPrefix:
		message = &pb.MultipleColumnPrefixFilter{SortedPrefixes: e.prefixes}
	case columnRange:
		message = &pb.ColumnRangeFilter{
			MinColumn: e.from.key, MinColumnInclusive: &e.from.inclusive,
			MaxColumn: e.to.key, MaxColumnInclusive: &e.to.inclusive,
		}
	case timestamps:
		message = &pb.TimestampsFilter{Timestamps: e.timestamps}
	case columnValue:
		message = e.columnTest() // pb lacks its message, which has the same first four fields
	case singleColumnValue, singleColumnValueExclude:
		test := e.columnTest()
		test.FilterIfMissing, test.LatestVersionOnly = &e.dropIfMissing, &e.latestOnly
		if message = test; e.kind == singleColumnValueExclude {
			message = &pb.SingleColumnValueExcludeFilter{SingleColumnValueFilter: test}
		}
	case dependentColumn:
		message = &pb.DependentColumnFilter{
			CompareFilter: e.test.proto(), ColumnFamily: e.family, ColumnQualifier: e.qualifier, DropDependentColumn: &e.dropColumn,
		}
	}
	return &pb.Filter{Name: new(javaPackage + class), SerializedFilter: marshal(message)}
}

func (e *Expr) columnTest() *pb.SingleColumnValueFilter {
	test := e.test.proto()
	return &pb.SingleColumnValueFilter{
		ColumnFamily: e.family, ColumnQualifier: e.qualifier, CompareOp: test.CompareOp, Comparator: test.Comparator,
	}
}

func (c *comparison) proto() *pb.CompareFilter {
	if c == nil {
		return &pb.CompareFilter{CompareOp: pb.CompareType_NO_OP.Enum()}
	}
	var class string
	var message proto.Message
	switch value := (&pb.ByteArrayComparable{Value: c.value}); c.comparator {
	case binaryWhole:
		class, message = "BinaryComparator", &pb.BinaryComparator{Comparable: value}
	case binaryPrefix:
		class, message = "BinaryPrefixComparator", &pb.BinaryPrefixComparator{Comparable: value}
	case substring:
		class, message = "SubstringComparator", &pb.SubstringComparator{Substr: new(string(c.value))}
	case regex, regexNoCase:
		flags := javaDotAll
		if c.comparator == regexNoCase {
			flags |= javaCaseInsensitive
		}
		class = "RegexStringComparator"
		message = &pb.RegexStringComparator{Pattern: new(string(c.value)), PatternFlags: &flags, Charset: new("UTF-8")}
	}
	op, _ := c.operator.proto()
	return &pb.CompareFilter{
		CompareOp:  &op,
		Comparator: &pb.Comparator{Name: new(javaPackage + class), SerializedComparator: marshal(message)},
	}
}

func (o operator) proto() (op pb.CompareType, known bool) {
	op, known = map[operator]pb.CompareType{
		less: pb.CompareType_LESS, lessOrEqual: pb.CompareType_LESS_OR_EQUAL,
		equal: pb.CompareType_EQUAL, notEqual: pb.CompareType_NOT_EQUAL,
		greater: pb.CompareType_GREATER, greaterOrEqual: pb.CompareType_GREATER_OR_EQUAL,
	}[o]
	return op, known
}

func marshal(message proto.Message) []byte {
	data, err := proto.Marshal(message)
	if err != nil {
		panic(err) // only a required field that this file left out can cause it
	}
	return data
}
