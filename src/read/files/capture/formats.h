#pragma once

#include "base/file.h"
#include "read/files/capture/capture.h"
#include "read/files/parse/reader.h"

// The readers of other profilers' formats. Each fills in a Capture, and sets its format once it is
// sure. They throw NotATrace for some other file, and Error for a trace that cannot be read.
namespace gpurec::imports {

class Database;
class Json;

// Chrome's trace events, with or without Kineto's meanings, or rocprofv3's results.
void ReadJson(Reader& content, Capture& capture);

// Takes the value of "rocprofiler-sdk-tool".
void ReadRocprofResults(Json& json, Capture& capture);

// `file` is null unless it holds the content as it is. `progress` is told what share is done.
void ReadDatabase(Reader& content, const File* file, Capture& capture,
                  const std::function<void(double)>& progress);

// Nsight Systems, rocprofv3 and rocmProfileData. False if the database is another's.
bool ReadNsys(Database& database, Capture& capture);
bool ReadRocpd(Database& database, Capture& capture);
bool ReadRpd(Database& database, Capture& capture);

// rocprofv3 writes a file for each table, which all go into one capture.
bool IsRocprofCsv(std::string_view head);
void ReadRocprofCsv(Reader& content, std::string_view head, Capture& capture);

// What stands before and after the table's name in `path`, which the files of one run share.
std::pair<std::string, std::string> RocprofCsvSet(const std::string& path);

}  // namespace gpurec::imports
