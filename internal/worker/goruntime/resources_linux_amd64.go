//go:build linkname

package goruntime

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"gotestcell/internal/worker/goruntime/traceback"
)

// Packages os and net set a finalizer on each descriptor that they open, and package sql creates its handles
// and runs its statements in a few unexported functions. Their calls of those functions are redirected.

type (
	driverConn  = unsafe.Pointer
	connGrabber = interface{ grabConn() }
)

//go:linkname runQuery database/sql.(*DB).queryDC
func runQuery(db *sql.DB, ctx, txCtx context.Context, conn driverConn, release func(error), query string, args []any) (*sql.Rows, error)

//go:linkname runExec database/sql.(*DB).execDC
func runExec(db *sql.DB, ctx context.Context, conn driverConn, release func(error), query string, args []any) (sql.Result, error)

//go:linkname beginTransaction database/sql.(*DB).beginDC
func beginTransaction(db *sql.DB, ctx context.Context, conn driverConn, release func(error), options *sql.TxOptions) (*sql.Tx, error)

//go:linkname prepareStatement database/sql.(*DB).prepareDC
func prepareStatement(db *sql.DB, ctx context.Context, conn driverConn, release func(error), grabber connGrabber, query string) (*sql.Stmt, error)

//go:linkname connectStatement database/sql.(*Stmt).connStmt
func connectStatement(statement *sql.Stmt, ctx context.Context, strategy uint8) (driverConn, func(error), unsafe.Pointer, error)

//go:linkname initializeRows database/sql.(*Rows).initContextClose
func initializeRows(rows *sql.Rows, ctx, txCtx context.Context)

//go:linkname roundTrip net/http.(*Transport).roundTrip
func roundTrip(transport *http.Transport, request *http.Request) (*http.Response, error)

var resourceObserver ResourceObserver

func init() {
	checks = append(checks, check{"opening of resources (the finalizers of os and net, the unexported methods of sql.DB)", checkResourceObserver})
}

// ObserveResources installs observer, and reports false if the system forbids writable code. Call it once,
// before other goroutines open anything.
func ObserveResources(observer ResourceObserver) bool {
	if !CanPatchItabs { // as on the other platforms
		return false
	}
	resourceObserver = observer
	finalizerCalls := []redirection{{runtime.SetFinalizer, observeFinalizer}}
	isFound, isWritten := redirectCall((*http.Transport).RoundTrip, roundTrip, observeRoundTrip)
	if !isFound {
		panic("http.Transport.RoundTrip does not call roundTrip")
	}
	return isWritten && InterceptCalls((*sql.DB).Conn, observeConn) &&
		redirectPackageCalls(os.OpenFile, finalizerCalls) && redirectPackageCalls(net.FileConn, finalizerCalls) &&
		redirectPackageCalls(sql.Open, []redirection{
			{sql.OpenDB, observeOpenDB}, {runQuery, observeQuery}, {runExec, observeExec}, {beginTransaction, observeBegin},
			{prepareStatement, observePrepare}, {connectStatement, observeStatement}, {initializeRows, observeRows},
		})
}

// A redirection replaces the function callee by the function target.
type redirection struct{ callee, target any }

// redirectPackageCalls applies redirections to all calls in the package of the function member. The linker
// keeps the code of a package together.
func redirectPackageCalls(member any, redirections []redirection) (isWritten bool) {
	const maxPackageBytes = 384 << 10
	prefix := traceback.GetPackagePath(runtime.FuncForPC(uintptr(getEntry(member))).Name()) + "."
	var callees []uintptr
	for _, r := range redirections {
		callees = append(callees, uintptr(getEntry(r.callee)))
	}
	center := uintptr(getEntry(member))
	for address, called := range scanCalls(center-maxPackageBytes, center+maxPackageBytes) {
		index := slices.Index(callees, called)
		if index >= 0 && isInPackage(uintptr(address), prefix) && !writeBranch(address, callOpcode, redirections[index].target) {
			return false
		}
	}
	return true
}

func isInPackage(pc uintptr, prefix string) bool {
	return strings.HasPrefix(runtime.FuncForPC(pc).Name(), prefix)
}

func observeFinalizer(owner, finalizer any) {
	if finalizer == nil {
		resourceObserver.CloseDescriptor(owner)
	} else if GetLabel() != nil {
		resourceObserver.OpenDescriptor(owner, finalizer)
	}
	runtime.SetFinalizer(owner, finalizer)
}

func observeRoundTrip(transport *http.Transport, request *http.Request) (*http.Response, error) {
	response, err := roundTrip(transport, request)
	if err == nil {
		resourceObserver.OpenResponse(response.Body)
	}
	return response, err
}

func observeOpenDB(connector driver.Connector) *sql.DB {
	db := sql.OpenDB(connector)
	resourceObserver.OpenSQLHandle(db)
	return db
}

type reserveConn = func(*sql.DB, context.Context) (*sql.Conn, error)

func observeConn(reserve reserveConn) reserveConn {
	return func(db *sql.DB, ctx context.Context) (*sql.Conn, error) {
		conn, err := reserve(db, ctx)
		if err == nil {
			resourceObserver.OpenSQLHandle(conn)
		}
		return conn, err
	}
}

func observeQuery(db *sql.DB, ctx, txCtx context.Context, conn driverConn, release func(error), query string, args []any) (*sql.Rows, error) {
	resourceObserver.RunSQL(query)
	return runQuery(db, ctx, txCtx, conn, release, query, args)
}

func observeExec(db *sql.DB, ctx context.Context, conn driverConn, release func(error), query string, args []any) (sql.Result, error) {
	resourceObserver.RunSQL(query)
	return runExec(db, ctx, conn, release, query, args)
}

func observeBegin(db *sql.DB, ctx context.Context, conn driverConn, release func(error), options *sql.TxOptions) (*sql.Tx, error) {
	tx, err := beginTransaction(db, ctx, conn, release, options)
	if err == nil {
		resourceObserver.OpenSQLHandle(tx)
	}
	return tx, err
}

func observePrepare(db *sql.DB, ctx context.Context, conn driverConn, release func(error), grabber connGrabber, query string) (*sql.Stmt, error) {
	statement, err := prepareStatement(db, ctx, conn, release, grabber, query)
	if err == nil {
		resourceObserver.OpenSQLHandle(statement)
	}
	return statement, err
}

var statementTextField, _ = reflect.TypeFor[sql.Stmt]().FieldByName("query")

func observeStatement(statement *sql.Stmt, ctx context.Context, strategy uint8) (driverConn, func(error), unsafe.Pointer, error) {
	resourceObserver.RunSQL(*(*string)(unsafe.Add(unsafe.Pointer(statement), statementTextField.Offset)))
	return connectStatement(statement, ctx, strategy)
}

func observeRows(rows *sql.Rows, ctx, txCtx context.Context) {
	initializeRows(rows, ctx, txCtx)
	resourceObserver.OpenSQLHandle(rows)
}

// resourceRecorder lists the type of each resource, and the text of each statement.
type resourceRecorder []string

func (r *resourceRecorder) OpenDescriptor(owner, _ any) { r.OpenSQLHandle(owner) }
func (r *resourceRecorder) CloseDescriptor(owner any)   { r.RunSQL(fmt.Sprintf("close(%T)", owner)) }
func (r *resourceRecorder) OpenResponse(io.Closer)      {}
func (r *resourceRecorder) OpenSQLHandle(handle any)    { r.RunSQL(fmt.Sprintf("%T", handle)) }
func (r *resourceRecorder) RunSQL(query string)         { *r = append(*r, query) }

// emptyDriver is a SQL driver, with its connections, statements and rows, whose operations all succeed.
type emptyDriver struct{ driver.Rows }

func (d emptyDriver) Open(string) (driver.Conn, error)           { return d, nil }
func (d emptyDriver) Prepare(string) (driver.Stmt, error)        { return d, nil }
func (d emptyDriver) Begin() (driver.Tx, error)                  { return nil, nil }
func (d emptyDriver) NumInput() int                              { return 0 }
func (d emptyDriver) Exec([]driver.Value) (driver.Result, error) { return driver.ResultNoRows, nil }
func (d emptyDriver) Query([]driver.Value) (driver.Rows, error)  { return d, nil }
func (d emptyDriver) Close() error                               { return nil }

func checkResourceObserver() error {
	recorder := new(resourceRecorder)
	if !ObserveResources(recorder) {
		return nil
	}
	SetLabel(NewLabel())
	file, fileErr := os.Open(os.DevNull)
	root, rootErr := os.OpenRoot("/")                                    // this also links its code into the worker; a plugin's copy would not be patched
	socket, socketErr := net.ListenUnixgram("unixgram", &net.UnixAddr{}) // the system binds it to an unused abstract name
	if err := errors.Join(fileErr, rootErr); err != nil {
		return err
	}
	closeErr := errors.Join(file.Close(), root.Close())
	if socketErr == nil {
		closeErr = errors.Join(closeErr, socket.Close())
	}
	sql.Register("empty", emptyDriver{})
	db, err := sql.Open("empty", "")
	if err != nil {
		return err
	}
	_, execErr := db.Exec("exec")
	_, queryErr := db.Query("query")
	_, beginErr := db.Begin()
	_, connErr := db.Conn(context.Background())
	statement, err := db.Prepare("prepared")
	if err == nil {
		_, err = statement.Query()
	}
	expected := "[*os.file *os.root *net.netFD close(*os.file) close(*os.root) close(*net.netFD) " +
		"*sql.DB exec query *sql.Rows *sql.Tx *sql.Conn *sql.Stmt prepared *sql.Rows]"
	if socketErr != nil { // a sandbox may forbid sockets
		expected = strings.NewReplacer(" *net.netFD", "", " close(*net.netFD)", "").Replace(expected)
	}
	return errors.Join(closeErr, execErr, queryErr, beginErr, connErr, err, expectEqual("the events", fmt.Sprint(*recorder), expected))
}
