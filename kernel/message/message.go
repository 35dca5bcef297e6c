// Package message implements Jupyter's wire format for kernels and clients: connection files,
// HMAC-signed messages, and replay detection.
package message

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// Version is the version of the protocol.
const Version = "5.5"

// ErrSignature is the error for a message that was not signed with the connection's key.
var ErrSignature = errors.New("invalid signature")

var delimiter, emptyObject = []byte("<IDS|MSG>"), []byte("{}")

// Header identifies a message.
type Header struct {
	ID       string `json:"msg_id"`
	Type     string `json:"msg_type"`
	Session  string `json:"session"`
	Username string `json:"username"`
	Date     string `json:"date"`
	Version  string `json:"version"`
}

// Message is a message that was received and verified.
type Message struct {
	Header
	// Route holds the frames before the delimiter, which a reply repeats.
	Route [][]byte
	// RawHeader is the header as received, including unknown fields, for use as a parent header.
	RawHeader json.RawMessage
	Parent    json.RawMessage
	Metadata  json.RawMessage
	Content   json.RawMessage
	// Oversize messages have only their header.
	Oversize bool

	digest digest
}

// ParentHeader returns the header of the message that m replies to, or the zero Header.
func (m *Message) ParentHeader() Header {
	var parent Header
	_ = json.Unmarshal(m.Parent, &parent)
	return parent
}

// Outgoing is a message to send. A nil Parent, Metadata or Content is sent as an empty object.
type Outgoing struct {
	Type              string
	Route             [][]byte
	Parent            json.RawMessage
	Metadata, Content any
}

// Codec signs and verifies the messages of one session. It is safe for concurrent use.
type Codec struct {
	Session      string
	key          []byte
	macs         sync.Pool // initializing an HMAC costs as much as signing a short message
	messageCount atomic.Int64
}

// NewCodec starts a session. An empty key disables signing, as the protocol specifies.
func NewCodec(connection Connection) (*Codec, error) {
	newHash, isSupported := map[string]func() hash.Hash{
		"":            sha256.New,
		"hmac-sha256": sha256.New,
		"hmac-sha384": sha512.New384,
		"hmac-sha512": sha512.New,
	}[connection.SignatureScheme]
	if !isSupported {
		return nil, fmt.Errorf("unknown signature scheme %q: use hmac-sha256, hmac-sha384 or hmac-sha512", connection.SignatureScheme)
	}
	c := &Codec{Session: uuid.NewString(), key: []byte(connection.Key)}
	c.macs.New = func() any { return hmac.New(newHash, c.key) }
	return c, nil
}

// Encode assigns outgoing an id, and returns the id and the signed frames.
func (c *Codec) Encode(outgoing Outgoing) (id string, frames [][]byte, err error) {
	id = c.Session + "_" + strconv.FormatInt(c.messageCount.Add(1), 10)
	parts := [][]byte{c.encodeHeader(id, outgoing.Type), outgoing.Parent, nil, nil}
	for i, value := range []any{nil, nil, outgoing.Metadata, outgoing.Content} {
		if len(parts[i]) > 0 { // a parent header was validated on receipt
			continue
		}
		if parts[i], err = marshalObject(value); err != nil {
			return "", nil, fmt.Errorf("encoding %s: %w", outgoing.Type, err)
		}
	}
	var signature []byte
	if len(c.key) > 0 {
		sum, _ := c.sign(parts, nil)
		signature = hex.AppendEncode(make([]byte, 0, hex.EncodedLen(len(sum))), sum)
	}
	return id, slices.Concat(outgoing.Route, [][]byte{delimiter, signature}, parts), nil
}

// encodeHeader returns the JSON of a Header.
func (c *Codec) encodeHeader(id, messageType string) []byte {
	header := append(make([]byte, 0, 256), `{"msg_id":"`+id+`","session":"`+c.Session+`","msg_type":`...)
	header = appendString(header, messageType)
	header = append(header, `,"username":"kernel","version":"`+Version+`","date":"`...)
	header = appendTimestamp(header, time.Now())
	return append(header, `"}`...)
}

// sign returns the HMAC of parts followed by rest, which may be nil.
func (c *Codec) sign(parts [][]byte, rest io.Reader) (sum []byte, err error) {
	mac := c.macs.Get().(hash.Hash)
	defer c.macs.Put(mac)
	mac.Reset()
	for _, part := range parts {
		mac.Write(part)
	}
	if rest != nil {
		_, err = io.Copy(mac, rest)
	}
	return mac.Sum(nil), err
}

// Decode verifies the signature before it parses anything. If the message exceeded the size limit,
// excess reads its remaining bytes, so that even the error reply is sent only to a holder of the key.
func (c *Codec) Decode(frames [][]byte, excess io.Reader) (*Message, error) {
	const signedParts = 4
	delimiterIndex := slices.IndexFunc(frames, func(frame []byte) bool { return bytes.Equal(frame, delimiter) })
	if delimiterIndex < 0 || len(frames) < delimiterIndex+3 {
		return nil, errors.New("not a Jupyter message")
	}
	signature := frames[delimiterIndex+1]
	parts := frames[delimiterIndex+2 : min(len(frames), delimiterIndex+2+signedParts)]
	var rest io.Reader
	if len(parts) < signedParts {
		rest = excess
		if rest == nil {
			return nil, errors.New("too few frames")
		}
	}
	sum, err := c.sign(parts, rest)
	if err != nil {
		return nil, err
	}
	if len(c.key) > 0 && !hmac.Equal(signature, hex.AppendEncode(nil, sum)) {
		return nil, ErrSignature
	}
	m := &Message{Route: frames[:delimiterIndex:delimiterIndex], RawHeader: parts[0], Oversize: excess != nil, digest: digest(sum)}
	if err := json.Unmarshal(m.RawHeader, &m.Header); err != nil {
		return nil, fmt.Errorf("malformed header: %w", err)
	}
	if !utf8.Valid(m.RawHeader) { // it would be published to every subscriber as a parent header
		return nil, errors.New("header is not valid UTF-8")
	}
	if m.Type == "" {
		return nil, errors.New("header has no msg_type")
	}
	if !m.Oversize {
		m.Parent = parts[1]
		m.Metadata = parts[2]
		m.Content = parts[3]
	}
	return m, nil
}
