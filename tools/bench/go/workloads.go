// The programs of the workloads directory, step for step.
package main

import (
	"runtime"
	"runtime/debug"
	"time"
)

var workloads = map[string]func(*mutator){
	"trees": runTrees, "ring": runRing, "cache": runCache, "frag": runFrag,
	"churn": runChurn, "gcbench": runGCBench, "splay": runSplay,
}

type tree struct{ left, right *tree }

func makeTree(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{makeTree(depth - 1), makeTree(depth - 1)}
}

func makeSizedTree(nodes int) *tree {
	if nodes == 0 {
		return nil
	}
	return &tree{makeSizedTree(nodes / 2), makeSizedTree((nodes - 1) / 2)}
}

func (t *tree) count() uint64 {
	nodes := uint64(1)
	if t.left != nil {
		nodes += t.left.count()
	}
	if t.right != nil {
		nodes += t.right.count()
	}
	return nodes
}

func runTrees(m *mutator) {
	m.openWindow()
	kept := makeTree(*size)
	for m.continues(1) {
		for depth := 4; depth+2 <= *size; depth += 4 {
			stride := uint64(1)
			if depth < 12 {
				stride = 64
			}
			for i := 0; i < 1<<(*size+2-depth) && m.continues(stride); i++ {
				m.sum += makeTree(depth).count()
				m.operations++
			}
		}
	}
	m.sum += kept.count()
	m.closeWindowWithThroughput(m.sum)
}

func runRing(m *mutator) {
	ring := make([]*[128]uint64, *size)
	m.timeSteps(256, func() {
		r := advance(&m.random)
		fresh := new([128]uint64)
		for j := range fresh {
			fresh[j] = r + uint64(j)
		}
		slot := &ring[m.operations%uint64(len(ring))]
		if *slot != nil {
			m.sum += (*slot)[r&127]
		}
		*slot = fresh
	})
}

type scratch struct {
	next  *scratch
	words [7]uint64
}

func (m *mutator) scratchRequest() {
	var head *scratch
	r, sum := advance(&m.random), uint64(0)
	for i := uint64(0); i < 32; i++ {
		node := &scratch{next: head}
		node.words[0] = r + i
		head = node
	}
	for ; head != nil; head = head.next {
		sum += head.words[0]
	}
	m.sum += sum
}

func runChurn(m *mutator) {
	old := makeSizedTree(*size)
	meet(runtime.GC)
	m.serveRequests(m.scratchRequest)
	m.sum += old.count()
}

// A string is a pointer to its payload and a length, which is just what a value is.
type entry struct {
	next  *entry
	value *string
	key   uint64
}

type cache struct {
	m       *mutator
	buckets []*entry
	pattern [544]byte
}

func (c *cache) bucketOf(key uint64) **entry {
	return &c.buckets[(key*0x9E3779B97F4A7C15>>32)%uint64(len(c.buckets))]
}

func (c *cache) makeValue() *string {
	r := advance(&c.m.random)
	start := r >> 8 & 255
	value := string(c.pattern[start : start+32+r&255])
	return &value
}

func (c *cache) find() *entry {
	key := (advance(&c.m.random) >> 1) % uint64(len(c.buckets))
	e := *c.bucketOf(key)
	for e.key != key {
		e = e.next
	}
	return e
}

func (c *cache) request() {
	for i := 0; i < 4; i++ {
		v := *c.find().value
		c.m.sum += uint64(len(v)) + uint64(v[0]) + uint64(v[len(v)-1])
	}
	e := c.find()
	e.value = c.makeValue()
	c.m.scratchRequest()
}

func runCache(m *mutator) {
	c := &cache{m: m, buckets: make([]*entry, *size)}
	for i := range c.pattern {
		c.pattern[i] = byte(31*i + 7)
	}
	for key := uint64(0); key < uint64(*size); key++ {
		bucket := c.bucketOf(key)
		*bucket = &entry{*bucket, c.makeValue(), key}
	}
	m.serveRequests(c.request)
}

func fill(words []uint64, with int) {
	for i := range words {
		words[i] = uint64(with)
	}
}

func makeAndThin(m *mutator) []*[8]uint64 {
	all := make([]*[8]uint64, *size)
	for i := range all {
		all[i] = new([8]uint64)
		fill(all[i][:], i)
	}
	slots := *size/9 + 1000
	if *size == 1<<24 {
		slots = 1700000
	}
	kept := make([]*[8]uint64, 0, slots)
	for _, small := range all {
		if (advance(&m.random)>>1)%10 == 0 {
			kept = append(kept, small)
		}
	}
	return kept
}

func runFrag(m *mutator) {
	m.openWindow()
	smalls := makeAndThin(m)
	meet(runtime.GC)
	larges := make([]*[128]uint64, *size/64)
	for i := range larges {
		larges[i] = new([128]uint64)
		fill(larges[i][:], i)
	}
	meet(debug.FreeOSMemory)
	if *seconds > 0 {
		time.Sleep(time.Duration(*seconds * 1e9))
	} else {
		time.Sleep(4 * time.Second)
	}
	m.closeWindow()
	for _, small := range smalls {
		m.sum += small[0]
	}
	for _, large := range larges {
		m.sum += large[0]
	}
}

type benchNode struct {
	left, right *benchNode
	i, j        int32
}

func (n *benchNode) populate(depth int) *benchNode {
	n.left, n.right = new(benchNode), new(benchNode)
	if depth > 1 {
		n.left.populate(depth - 1)
		n.right.populate(depth - 1)
	}
	return n
}

func makeBottomUp(depth int) *benchNode {
	if depth == 0 {
		return new(benchNode)
	}
	return &benchNode{left: makeBottomUp(depth - 1), right: makeBottomUp(depth - 1)}
}

func (n *benchNode) leftDepth() (depth uint64) {
	for ; n.left != nil; n = n.left {
		depth++
	}
	return depth
}

func (n *benchNode) count() uint64 {
	if n.left == nil {
		return 1
	}
	return 1 + n.left.count() + n.right.count()
}

func runGCBench(m *mutator) {
	m.openWindow()
	m.sum += makeBottomUp(*size + 2).leftDepth()
	kept := new(benchNode).populate(*size)
	doubles := make([]float64, 500000)
	for i := range doubles[:len(doubles)/2] {
		doubles[i] = float64(i)
	}
	for ; m.continues(1); m.operations++ {
		for depth := 4; depth <= *size; depth += 2 {
			repeats := 2 * (8<<*size - 1) / (2<<depth - 1)
			for i := 0; i < repeats; i++ {
				m.sum += new(benchNode).populate(depth).leftDepth()
			}
			for i := 0; i < repeats; i++ {
				m.sum += makeBottomUp(depth).leftDepth()
			}
		}
	}
	m.closeWindowWithThroughput(m.operations)
	m.sum += kept.count()
	for _, double := range doubles {
		m.sum += uint64(double)
	}
}

const less, greater = 0, 1

type splayNode struct {
	children [2]*splayNode
	payload  *tree
	key      uint64
}

func (n *splayNode) sideOf(key uint64) int {
	if key < n.key {
		return less
	}
	return greater
}

func splay(root *splayNode, key uint64) *splayNode {
	var tops, ends [2]*splayNode
	for root.key != key {
		side := root.sideOf(key)
		next := root.children[side]
		if next != nil && next.key != key && next.sideOf(key) == side {
			root.children[side], next.children[1-side] = next.children[1-side], root
			root, next = next, next.children[side]
		}
		if next == nil {
			break
		}
		if ends[1-side] != nil {
			ends[1-side].children[side] = root
		} else {
			tops[1-side] = root
		}
		ends[1-side], root = root, next
	}
	for side, end := range ends {
		if end != nil {
			end.children[1-side], root.children[side] = root.children[side], tops[side]
		}
	}
	return root
}

func insert(root *splayNode, key uint64) *splayNode {
	fresh := &splayNode{payload: makeTree(5), key: key}
	if root != nil {
		neighbour := splay(root, key)
		side := neighbour.sideOf(key)
		fresh.children[side], fresh.children[1-side] = neighbour.children[side], neighbour
		neighbour.children[side] = nil
	}
	return fresh
}

func take(root *splayNode, key uint64) (rest, found *splayNode) {
	found = splay(root, key)
	if found.children[less] == nil {
		return found.children[greater], found
	}
	rest = splay(found.children[less], key)
	rest.children[greater] = found.children[greater]
	return rest, found
}

func runSplay(m *mutator) {
	var root *splayNode
	oldest := m.random
	for i := 0; i < *size; i++ {
		root = insert(root, advance(&m.random))
	}
	m.timeSteps(64, func() {
		var found *splayNode
		root, found = take(insert(root, advance(&m.random)), advance(&oldest))
		m.sum += found.key + found.payload.count()
	})
}
