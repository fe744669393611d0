package codec

import (
	"bufio"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
)

const (
	bzip2BlockMagic, bzip2EndMagic = 0x314159265359, 0x177245385090

	bzip2MaxCodeLength = 20
	bzip2GroupSize     = 50 // symbols that share a code
)

var errBzip2 = errors.New("malformed bzip2 block")

// NewBzip2Reader returns a reader of the bzip2 streams in src. Unlike the
// standard library's it reads randomized blocks, which bzip2 itself no longer
// writes, but Hadoop does for repetitive data.
func NewBzip2Reader(src io.Reader) io.Reader { return &bzip2Reader{src: bufio.NewReader(src)} }

type bzip2Reader struct {
	src    *bufio.Reader
	window uint64 // its low held bits are unread
	held   int
	err    error // the first; all bits read as zero after it

	started   bool
	blockSize int // 0 between streams
	streamSum uint32

	column      []uint32 // a byte of the sorted block and, above it, a link to the next
	out, unread []byte
}

func (z *bzip2Reader) reset(src io.Reader) {
	z.src.Reset(src)
	*z = bzip2Reader{src: z.src, column: z.column, out: z.out}
}

func (z *bzip2Reader) Read(p []byte) (int, error) {
	for len(z.unread) == 0 && z.err == nil {
		z.advance()
	}
	if z.err != nil {
		return 0, z.err
	}
	n := copy(p, z.unread)
	z.unread = z.unread[n:]
	return n, nil
}

func (z *bzip2Reader) require(condition bool) bool {
	if !condition && z.err == nil {
		z.err = errBzip2
	}
	return z.err == nil
}

func (z *bzip2Reader) bits(n int) int {
	for ; z.held < n && z.err == nil; z.held += 8 {
		b, err := z.src.ReadByte()
		if z.window, z.err = z.window<<8|uint64(b), err; err == io.EOF {
			z.err = io.ErrUnexpectedEOF
		}
	}
	if z.err != nil {
		return 0
	}
	z.held -= n
	return int(z.window >> z.held & (1<<n - 1))
}

// advance reads a stream's header, a block or a stream's end.
func (z *bzip2Reader) advance() {
	if z.blockSize == 0 {
		if _, z.err = z.src.Peek(1); z.err == io.EOF && !z.started { //nolint:errorlint // only a bare EOF is the end
			z.err = io.ErrUnexpectedEOF
		}
		magic, level := z.bits(24), z.bits(8)-'0'
		z.require(magic == 'B'<<16|'Z'<<8|'h' && level >= 1 && level <= 9)
		z.started, z.blockSize, z.streamSum = true, level*100_000, 0
		return
	}
	magic, sum := z.bits(48), uint32(z.bits(32))
	if magic == bzip2EndMagic {
		z.require(sum == z.streamSum)
		z.blockSize, z.held = 0, 0
		return
	}
	randomized, origin := z.bits(1) == 1, z.bits(24)
	if z.require(magic == bzip2BlockMagic) {
		z.readColumn()
	}
	if z.require(origin < len(z.column)) {
		z.unsort(origin, randomized)
		z.require(bzip2Checksum(z.out) == sum)
		z.unread, z.streamSum = z.out, bits.RotateLeft32(z.streamSum, 1)^sum
	}
}

// readColumn undoes the Huffman codes, the runs of zeros and the move-to-front.
func (z *bzip2Reader) readColumn() {
	recent := z.readAlphabet()
	codes := make([]bzip2Code, z.bits(3))
	choices := z.readChoices(len(codes))
	for i := range codes {
		z.readCode(&codes[i], len(recent)+2)
	}
	z.column = z.column[:0]
	run, weight := 0, 1
	for n := 0; z.require(len(recent) > 0 && n/bzip2GroupSize < len(choices) && len(z.column)+run <= z.blockSize); n++ {
		symbol := z.readSymbol(&codes[choices[n/bzip2GroupSize]])
		if symbol < 2 { // a digit of a run's length
			run, weight = run+weight<<symbol, weight<<1
			continue
		}
		for weight = 1; run > 0; run-- {
			z.column = append(z.column, uint32(recent[0]))
		}
		if symbol > len(recent) {
			return
		}
		z.column = append(z.column, uint32(moveToFront(recent, symbol-1)))
	}
}

func moveToFront(list []byte, i int) byte {
	b := list[i]
	copy(list[1:], list[:i])
	list[0] = b
	return b
}

// readAlphabet returns the bytes that occur in the block.
func (z *bzip2Reader) readAlphabet() (used []byte) {
	rows := z.bits(16)
	for b := range 256 {
		if rows&(0x8000>>(b/16)) != 0 && z.bits(1) == 1 {
			used = append(used, byte(b))
		}
	}
	return used
}

// readChoices returns the code of each group of symbols.
func (z *bzip2Reader) readChoices(codes int) (choices []byte) {
	recent := []byte{0, 1, 2, 3, 4, 5, 6}
	for range z.bits(15) {
		i := 0
		for i < codes && z.bits(1) == 1 {
			i++
		}
		if !z.require(i < codes) {
			break
		}
		choices = append(choices, moveToFront(recent, i))
	}
	return choices
}

// bzip2Code is a canonical Huffman code: its symbols, by the length of their words.
type bzip2Code [bzip2MaxCodeLength + 1][]uint16

func (z *bzip2Reader) readCode(code *bzip2Code, symbols int) {
	length := z.bits(5)
	for symbol := range symbols {
		for z.bits(1) == 1 {
			length += 1 - 2*z.bits(1)
		}
		if z.require(length >= 1 && length <= bzip2MaxCodeLength) {
			code[length] = append(code[length], uint16(symbol))
		}
	}
}

func (z *bzip2Reader) readSymbol(code *bzip2Code) int {
	place := 0 // among the words of this length
	for _, symbols := range code[1:] {
		if place = place<<1 | z.bits(1); place < len(symbols) {
			return int(symbols[place])
		}
		place -= len(symbols)
	}
	z.require(false)
	return 0
}

// unsort fills out: it undoes the Burrows-Wheeler sort, the randomizing, and
// the count that follows four equal bytes.
func (z *bzip2Reader) unsort(origin int, randomized bool) {
	var starts [257]int
	for _, b := range z.column {
		starts[b+1]++
	}
	for b := range 256 {
		starts[b+1] += starts[b]
	}
	for i, entry := range z.column {
		z.column[starts[byte(entry)]] |= uint32(i) << 8
		starts[byte(entry)]++
	}

	z.out = z.out[:0]
	entry, equal, flips, flipAt := z.column[origin], 0, 0, int(bzip2Gaps[0])-2
	var last byte
	for i := range z.column {
		entry = z.column[entry>>8]
		b := byte(entry)
		if randomized && i == flipAt {
			flips++
			b, flipAt = b^1, flipAt+int(bzip2Gaps[flips%len(bzip2Gaps)])
		}
		if equal == 4 {
			for equal = 0; b > 0; b-- {
				z.out = append(z.out, last)
			}
			continue
		}
		if equal++; b != last {
			last, equal = b, 1
		}
		z.out = append(z.out, b)
	}
}

// bzip2Checksum is CRC-32 with the bits of each byte, and of the result, reversed.
func bzip2Checksum(data []byte) uint32 {
	sum := ^uint32(0)
	for _, b := range data {
		sum = crc32.IEEETable[byte(sum)^bits.Reverse8(b)] ^ sum>>8
	}
	return bits.Reverse32(^sum)
}

// bzip2Gaps is the format's table of the distances between the bytes whose
// lowest bit a randomized block flips.
var bzip2Gaps = [512]uint16{
	619, 720, 127, 481, 931, 816, 813, 233, 566, 247, 985, 724, 205, 454, 863, 491, 741, 242, 949, 214, 733, 859, 335, 708,
	621, 574, 73, 654, 730, 472, 419, 436, 278, 496, 867, 210, 399, 680, 480, 51, 878, 465, 811, 169, 869, 675, 611, 697,
	867, 561, 862, 687, 507, 283, 482, 129, 807, 591, 733, 623, 150, 238, 59, 379, 684, 877, 625, 169, 643, 105, 170, 607,
	520, 932, 727, 476, 693, 425, 174, 647, 73, 122, 335, 530, 442, 853, 695, 249, 445, 515, 909, 545, 703, 919, 874, 474,
	882, 500, 594, 612, 641, 801, 220, 162, 819, 984, 589, 513, 495, 799, 161, 604, 958, 533, 221, 400, 386, 867, 600, 782,
	382, 596, 414, 171, 516, 375, 682, 485, 911, 276, 98, 553, 163, 354, 666, 933, 424, 341, 533, 870, 227, 730, 475, 186,
	263, 647, 537, 686, 600, 224, 469, 68, 770, 919, 190, 373, 294, 822, 808, 206, 184, 943, 795, 384, 383, 461, 404, 758,
	839, 887, 715, 67, 618, 276, 204, 918, 873, 777, 604, 560, 951, 160, 578, 722, 79, 804, 96, 409, 713, 940, 652, 934,
	970, 447, 318, 353, 859, 672, 112, 785, 645, 863, 803, 350, 139, 93, 354, 99, 820, 908, 609, 772, 154, 274, 580, 184,
	79, 626, 630, 742, 653, 282, 762, 623, 680, 81, 927, 626, 789, 125, 411, 521, 938, 300, 821, 78, 343, 175, 128, 250,
	170, 774, 972, 275, 999, 639, 495, 78, 352, 126, 857, 956, 358, 619, 580, 124, 737, 594, 701, 612, 669, 112, 134, 694,
	363, 992, 809, 743, 168, 974, 944, 375, 748, 52, 600, 747, 642, 182, 862, 81, 344, 805, 988, 739, 511, 655, 814, 334,
	249, 515, 897, 955, 664, 981, 649, 113, 974, 459, 893, 228, 433, 837, 553, 268, 926, 240, 102, 654, 459, 51, 686, 754,
	806, 760, 493, 403, 415, 394, 687, 700, 946, 670, 656, 610, 738, 392, 760, 799, 887, 653, 978, 321, 576, 617, 626, 502,
	894, 679, 243, 440, 680, 879, 194, 572, 640, 724, 926, 56, 204, 700, 707, 151, 457, 449, 797, 195, 791, 558, 945, 679,
	297, 59, 87, 824, 713, 663, 412, 693, 342, 606, 134, 108, 571, 364, 631, 212, 174, 643, 304, 329, 343, 97, 430, 751,
	497, 314, 983, 374, 822, 928, 140, 206, 73, 263, 980, 736, 876, 478, 430, 305, 170, 514, 364, 692, 829, 82, 855, 953,
	676, 246, 369, 970, 294, 750, 807, 827, 150, 790, 288, 923, 804, 378, 215, 828, 592, 281, 565, 555, 710, 82, 896, 831,
	547, 261, 524, 462, 293, 465, 502, 56, 661, 821, 976, 991, 658, 869, 905, 758, 745, 193, 768, 550, 608, 933, 378, 286,
	215, 979, 792, 961, 61, 688, 793, 644, 986, 403, 106, 366, 905, 644, 372, 567, 466, 434, 645, 210, 389, 550, 919, 135,
	780, 773, 635, 389, 707, 100, 626, 958, 165, 504, 920, 176, 193, 713, 857, 265, 203, 50, 668, 108, 645, 990, 626, 197,
	510, 357, 358, 850, 858, 364, 936, 638,
}
