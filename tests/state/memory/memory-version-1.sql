BEGIN TRANSACTION;
CREATE TABLE aliases (alias TEXT PRIMARY KEY, pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE);
INSERT INTO "aliases" VALUES('cm.example.org:9618',1);
CREATE TABLE episodes (
        pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE, time REAL, record BLOB
    );
INSERT INTO "episodes" VALUES(1,1800000300.0,CAST('{"symptom":"exec-failed","node":"wn2.example.org","severity":"CRITICAL","summary":"control fails on wn2.example.org","canaries":["control"],"check":"pool","since":1800000000.0,"last":1800000000.0,"until":1800000300.0}' AS BLOB));
CREATE TABLE facts (
        pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE, kind TEXT, key TEXT, record BLOB NOT NULL,
        PRIMARY KEY (pool, kind, key)
    ) WITHOUT ROWID;
INSERT INTO "facts" VALUES(1,'episodes','capability-lost wn3.example.org',CAST('{"symptom":"capability-lost","node":"wn3.example.org","severity":"WARNING","summary":"wn3.example.org has less than before: 4 of 8 cores","canaries":[],"check":"pool","since":1800000300.0,"last":1800000600.0,"until":null}' AS BLOB));
INSERT INTO "facts" VALUES(1,'episodes','exec-failed wn1.example.org',CAST('{"symptom":"exec-failed","node":"wn1.example.org","severity":"CRITICAL","summary":"control fails on wn1.example.org","canaries":["control"],"check":"pool","since":1800000600.0,"last":1800000600.0,"until":null}' AS BLOB));
INSERT INTO "facts" VALUES(1,'episodes','node-vanished wn4.example.org',CAST('{"symptom":"node-vanished","node":"wn4.example.org","severity":"WARNING","summary":"1 of 4 nodes is gone, with 8 of 28 cores: wn4.example.org, last seen 10 min ago","canaries":[],"check":"pool","since":1800000240.0,"last":1800000600.0,"until":null}' AS BLOB));
INSERT INTO "facts" VALUES(1,'failures','control ap wn1.example.org',CAST('{"canary":"control","schedd":"ap","node":"wn1.example.org","blamed":true,"only_there":true,"symptom":"exec-failed","since":1800000600.0,"last":1800000600.0,"tried":1800000600.0}' AS BLOB));
INSERT INTO "facts" VALUES(1,'nodes','wn1.example.org',CAST('{"version":"25.0.3","has":{"cores":8,"memory":16000,"capabilities":["file-transfer"]},"startd_started":1799991000.0,"first_seen":1800000000.0,"changed":false,"tried":1800000600.0,"proved":1800000000.0}' AS BLOB));
INSERT INTO "facts" VALUES(1,'nodes','wn2.example.org',CAST('{"version":"25.0.3","has":{"cores":8,"memory":16000,"capabilities":["file-transfer"]},"startd_started":1799991000.0,"first_seen":1800000000.0,"changed":false,"tried":1800000600.0,"proved":1800000600.0}' AS BLOB));
INSERT INTO "facts" VALUES(1,'nodes','wn3.example.org',CAST('{"version":"25.0.3","has":{"cores":4,"memory":16000,"capabilities":["file-transfer"]},"had":{"cores":8,"memory":16000,"capabilities":["file-transfer"]},"diminished_since":1800000300.0,"startd_started":1799991000.0,"first_seen":1800000000.0}' AS BLOB));
INSERT INTO "facts" VALUES(1,'nodes','wn4.example.org',CAST('{"version":"25.0.3","has":{"cores":8,"memory":16000,"capabilities":["file-transfer"]},"startd_started":1799991000.0,"first_seen":1800000000.0,"last_seen":1800000000.0,"missing_since":1800000240.0,"listed":false}' AS BLOB));
INSERT INTO "facts" VALUES(1,'starts','startd wn1.example.org wn1.example.org',CAST('[["startd wn1.example.org wn1.example.org",1799991000.0,0,1800000600.0,0,0]]' AS BLOB));
INSERT INTO "facts" VALUES(1,'starts','startd wn2.example.org wn2.example.org',CAST('[["startd wn2.example.org wn2.example.org",1799991000.0,0,1800000600.0,0,0]]' AS BLOB));
INSERT INTO "facts" VALUES(1,'starts','startd wn3.example.org wn3.example.org',CAST('[["startd wn3.example.org wn3.example.org",1799991000.0,0,1800000600.0,0,0]]' AS BLOB));
INSERT INTO "facts" VALUES(1,'starts','startd wn4.example.org wn4.example.org',CAST('[["startd wn4.example.org wn4.example.org",1799991000.0,0,1800000000.0,0,0]]' AS BLOB));
CREATE TABLE pools (id INTEGER PRIMARY KEY AUTOINCREMENT, looked REAL NOT NULL, record BLOB NOT NULL);
INSERT INTO "pools" VALUES(1,1800000600.0,CAST('{"name":"cm.example.org","local":false,"looked":1800000600.0,"collector_started":1799990001.0,"restart_noticed":0.0,"roles":["Machine"]}' AS BLOB));
CREATE TABLE runs (pool INTEGER NOT NULL REFERENCES pools ON DELETE CASCADE, time REAL, record BLOB);
INSERT INTO "runs" VALUES(1,1800000000.0,CAST('{"time":1800000000.0,"check":"pool","status":"CRITICAL","turnaround":4.5,"passed":["wn1.example.org"]}' AS BLOB));
INSERT INTO "runs" VALUES(1,1800000300.0,CAST('{"time":1800000300.0,"check":"pool","status":"WARNING","turnaround":4.5,"passed":["wn2.example.org"]}' AS BLOB));
INSERT INTO "runs" VALUES(1,1800000600.0,CAST('{"time":1800000600.0,"check":"pool","status":"CRITICAL","turnaround":4.5,"passed":["wn2.example.org"]}' AS BLOB));
CREATE TABLE silences (node TEXT PRIMARY KEY, until REAL NOT NULL, reason TEXT NOT NULL);
INSERT INTO "silences" VALUES('wn4.example.org',1800086400.0,'new disk');
CREATE INDEX runs_by_time ON runs (time);
CREATE INDEX episodes_by_time ON episodes (time);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('pools',1);
COMMIT;
PRAGMA user_version = 1;
