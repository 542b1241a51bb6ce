package classify

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/errors/internal/textutil"
)

// A role is what a member of a JSON or XML answer is for, going by its name.
type role uint8

const (
	otherRole     role = iota
	flagRole           // says whether the call succeeded
	errorRole          // holds an error, or a list of them
	errorTextRole      // the message of an error
	errorCodeRole      // the code of an error
	statusRole         // a word or number that may say either
	codeRole           // a code that may say either
	textRole           // a message that may say either
	noticeRole         // a remark to the caller
	hintRole           // advice
	fieldRole          // names the field at fault
	detailRole         // holds more about an error
	wrapperRole        // may hold the real envelope
	waitRole           // when to come back
	retryRole          // whether to come back
	identityRole       // makes the answer a record
	traceRole          // a stack trace
	echoRole           // a copy of the request
	metaRole           // bookkeeping
)

var roles = func() map[string]role {
	byName := map[string]role{}
	for r, names := range map[role]string{
		flagRole: "ok success successful succeed succeeded sucesso",
		errorRole: `error errors err fault errorresponse errorinfo errordetail errordetails errorlist errorarray
			odataerror usererrors validationerrors fielderrors failure erro erreur fehler`,
		errorTextRole: `errormessage errormessages errormsg errmsg errordescription errordesc errortext errorstring
			errorsummary errorreason faultstring exceptionmessage errorusermsg`,
		errorCodeRole: `errorcode errorcodes errcode errno errornum errornumber errortype errorname errorkey errorclass
			errortag faultcode`,
		statusRole: "status requeststatus stat outcome ack resultcode",
		codeRole: `code cod codigo statuscode httpstatus httpcode httpstatuscode ret
			subcode declinecode reasoncode issue type tag category codename`,
		textRole: `message msg detail description reason title info text summary statusmessage statusmsg statustext
			userpresentablemessage longmessage shortmessage usermessage developermessage
			displaymessage localizedmessage defaultmessage messagedetail explanation diagnostics mensaje mensagem messaggio nachricht
			meldung desc statusdescription statusdetail statusstring resultstring returnstring`,
		noticeRole: "information note notice",
		hintRole:   "hint hints suggestion suggestions help resolution remedy recommendation action solution",
		fieldRole: `field fieldname fieldpath param parameter parametername property propertyname propertypath
			attribute pointer loc location instancepath datapath target argument`,
		detailRole: `details cause causes causedby rootcause innererror innerexception errorcauses violations
			fieldviolations issues invalidparams invalidparameters invalidfields fields problems failures extensions
			source context modelstate`,
		wrapperRole: "response rsp answer json meta header head responseheader responsemetadata messages baseresp baseresponse",
		waitRole: `retryafter retryafterseconds retryaftersecs retryaftersec retryafterms retryaftermillis retrydelay
			retrydelayms retryin retryinseconds retryaftersecond backoff backoffseconds waitseconds waittime resetin
			resetafter estimatedtime resetsin resetsinseconds 
			resetinseconds retryat resetat resetsat ratelimitreset secondsuntilreset waitms`,
		retryRole:    "retryable retriable isretryable isretriable shouldretry canretry transient istransient",
		identityRole: "id sid uuid guid uid kind arn self",
		traceRole:    "trace traces stack stackentries stacktrace traceback backtrace exception frames",
		echoRole: `request requestparams requestbody requestheaders requestdata input headers config params query
			body payload rejectedvalue arguments locations`,
		metaRole: `errorid requestid reqid traceid correlationid trackingid debugid logid logref spanid hostid fbtraceid
			rid timestamp time took elapsed servertime jsonrpc version apiversion links link href url uri documentation
			documentationurl docurl docs docsurl moreinfo helpurl infourl errorlink erroruri requestlogurl accountid
			tenantid orgid servedby path method instance domain locationtype warning warnings typename xmlns lang schemas
			executiontime qtime responseid trid svtrid cltrid serverrequestid clientrequestid
			credits allowance quota ratelimit copyright charset page paging pagination`,
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = r
		}
	}
	addPrefixed(byName)
	return byName
}()

// addPrefixed gives a name such as api_status or isSuccess the role of its last part.
func addPrefixed(byName map[string]role) {
	for name, r := range maps.Clone(byName) {
		var prefixes string
		switch r {
		case flagRole:
			prefixes = "is was"
		case errorRole:
			prefixes = "is has api"
		case errorTextRole, errorCodeRole, statusRole, codeRole, textRole:
			prefixes = "api response resp result return ret operation"
		default:
		}
		for prefix := range strings.FieldsSeq(prefixes) {
			if byName[prefix+name] == otherRole && name != "type" && name != "title" {
				byName[prefix+name] = r
			}
		}
	}
}

func (r role) is(others ...role) bool { return slices.Contains(others, r) }

// roleOf ignores letter case and punctuation: error_code, errorCode and "Error Code" are one name.
func roleOf(name string) role {
	var folded [24]byte
	n := 0
	for i := range len(name) {
		if c := name[i]; textutil.IsLetter(c) || textutil.IsDigit(c) {
			if n == len(folded) {
				return otherRole
			}
			folded[n] = c | 0x20
			n++
		}
	}
	return roles[string(folded[:n])]
}

// roleOfMember also gives a role to a name such as result_ok or loginStatus, if its value may tell of a failure.
// That may be about one part of the work, so it counts as no more than a code, which needs words to bear it out.
func roleOfMember(name string, v value) role {
	if r := roleOf(name); r != otherRole || !v.isScalar() {
		return r
	}
	switch word := v.unquoted(); {
	case word == "false" && endsWith(name, "_ok", "success"):
		return codeRole
	case (isErrorWord(word) || isConstantName(word) && isErrorName(word)) && endsWith(name, "status", "result", "code"):
		return codeRole
	case v.isString() && endsWith(name, "message", "msg"):
		return textRole
	}
	return otherRole
}

// isAny reports whether the word is one of the others, in any letter case.
func isAny(word string, others ...string) bool {
	for _, other := range others {
		if len(word) == len(other) && strings.EqualFold(word, other) {
			return true
		}
	}
	return false
}
