PRAGMA application_id = 1718380404;
PRAGMA user_version = 3;
BEGIN TRANSACTION;
CREATE TABLE campaign (
    id INTEGER PRIMARY KEY,
    last_used INTEGER NOT NULL, -- the highest is the current campaign
    provenance TEXT NOT NULL,
    options TEXT NOT NULL,
    setup TEXT NOT NULL,
    budget REAL, -- seconds
    most_trials INTEGER,
    spent REAL NOT NULL DEFAULT 0,
    effort TEXT,
    conclusion TEXT
, profiles TEXT) STRICT;
INSERT INTO "campaign" VALUES(1,2,'{"the CPU":"AMD EPYC","the build''s files or flags":"e504edfb18d724b8f5e6d5ae280db6dc","the compiler ./my-cc":"4405d5e4e37770df28b133af8ecc16ff","the file a.c":"2838aa44ca77ed529245be53d2bbbfb5","the file my-cc":"bb3434e0be8070d3e9d54f2e1480cc6a","the option `compiler`":"fb08abbc5a7a6a930a5a1eaa77b7c757","the option `exclude`":"4c012deb5ec05334d45ee020bc21f2c5","the option `include`":"0b952dbfd58d62c9d8bb0c761a7f9d01","the option `metric`":"08482ca7924213d8581dca33bc7ab7f3","the option `sources`":"6fbcaeb67766eac6d149cd392e66e7a0","the options that can be tried":"95b2d5d61e854c725724e3d57a371a3b","what the baseline prints":"0f933b712ccfac20"}','{"compiler":["./my-cc"],"exclude":["*"],"include":["-DQUICK"],"metric":"cost (\\d+)","model":"none","sources":["a.c"],"trials":2}','{"subject":{"sources":{"sources":["a.c"],"flags":["-O3"],"compiler":"./my-cc"}},"compiler":{"command":"./my-cc","family":"gcc","version":"12.2.0","target":"x86_64-linux-gnu","identity":"4405d5e4e37770df28b133af8ecc16ff"},"baseline":{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":false,"parameters":{}},"parameters":{}},"workloads":[{"run":"{exe}","weight":1.0,"held-out":false}],"objective":"metric","maximize":false,"versus":null,"axes":[{"dimension":{"name":"-DQUICK","domain":{"choice":{"count":2}},"default":0.0,"group":"included","weight":3.0,"requires":null,"in_code":true},"labels":["","-DQUICK"]}],"hot_files":[],"checks":["`{exe}`: exit status; stdout (14 bytes) compared exactly; 1 field masked, as in `cost <time>`"],"cpu":"AMD EPYC","notes":[]}',NULL,2,0.773917918,'{"techniques":[{"technique":"lever","trials":2,"wins":2}],"rounds":[],"skipped":0,"skipped_cost":0.0,"test_run":null,"screens":[],"estimated_seconds_saved":0.0,"joules":null,"estimated_joules_saved":null,"phases":[["starting",0.000094918],["building the baseline",0.072666759],["running the baseline",0.022923285],["finding what can be tuned",0.170132991],["trying the big moves",0.08018778299999996],["searching",0.084831671],["fusing loops",0.003379226000000013],["weighing each big move",0.001295509000000028],["dropping flags that do not matter",0.0020518979999999964],["building the answer from its export",0.06679471899999995],["measuring the standard levels",0.06383058100000005],["confirming on fresh runs",0.202422569]],"first_trial_after":0.268959264,"own_cpu_seconds":0.136203429,"own_peak_memory":28307456}','{"proof":{"recipe":[{"option":{"name":"-DQUICK","value":"-DQUICK"}}],"variant":{"recipe":{"compiler":null,"flags":["-DQUICK"],"files":{},"pgo":false,"parameters":{}},"parameters":{}},"code":"dc5632356adc43cc898ce64a875f41255a2f58beb26767f93a982004c7864237","baseline_code":"9292c6f2451efd3c4dae4b5c4f482a0149b36c551df6ce4dfa8705592d7c71a4","gain":{"speedup":1.25,"interval":[1.25,1.25]},"rounds":40,"runs":[[1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0],[1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25,1.25]],"workloads":[{"run":"{exe}","held_out":false,"baseline":[100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0],"tuned":[80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0,80.0],"speedup":1.25,"interval":[1.25,1.25]}],"footprints":[{"flash":1900,"ram":592},{"flash":1900,"ram":592}],"ablations":[["-DQUICK",{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":false,"parameters":{}},"parameters":{}}]]},"whole":{"recipe":[{"option":{"name":"-DQUICK","value":"-DQUICK"}},"profile"],"variant":{"recipe":{"compiler":null,"flags":["-DQUICK"],"files":{},"pgo":true,"parameters":{}},"parameters":{}},"code":"add92208dae29f49dd565db21b76b8718f41447e5a72cce101a5846831ceb065","baseline_code":"9292c6f2451efd3c4dae4b5c4f482a0149b36c551df6ce4dfa8705592d7c71a4","gain":{"speedup":2.5,"interval":[2.5,2.5]},"rounds":40,"runs":[[1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0],[2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5,2.5]],"workloads":[{"run":"{exe}","held_out":false,"baseline":[100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0,100.0],"tuned":[40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0,40.0],"speedup":2.5,"interval":[2.5,2.5]}],"footprints":[{"flash":1900,"ram":592},{"flash":1900,"ram":592}],"ablations":[["-DQUICK",{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":true,"parameters":{}},"parameters":{}}],["profile",{"recipe":{"compiler":null,"flags":["-DQUICK"],"files":{},"pgo":false,"parameters":{}},"parameters":{}}]]},"not_tried":[{"kind":"isa","reason":"-march matches --exclude"},{"kind":"lto","reason":"-flto matches --exclude"}],"needed_budget":null,"is_reopened":false,"breaks_limits":false,"levels":[{"name":"-O2","speedup":1.0,"interval":[1.0,1.0],"changes_output":false,"runs":[1.0,1.0],"key":"aa124fc965054f646a577792840caa1684de6fe6f90c2e67d9bac68452eeb993"},{"name":"-O3","speedup":1.0,"interval":[1.0,1.0],"changes_output":false,"runs":[1.0,1.0],"key":"aa124fc965054f646a577792840caa1684de6fe6f90c2e67d9bac68452eeb993"},{"name":"-Os","speedup":1.0,"interval":[1.0,1.0],"changes_output":false,"runs":[1.0,1.0],"key":"14faa9da59edd4ecab96fe4cbd7adc8733eb8628cb82befb3cf1777b01318d67"}],"probes":[],"front":[],"effects":[],"disproved":[],"rejected":[],"notes":[],"checks":["`{exe}`: exit status; stdout (14 bytes) compared exactly; 1 field masked, as in `cost <time>`"]}','[null,{".gitignore":"ISouZ2NkYQo=","a.c.counts/for-a.o.gcda":"YWRjZyoyMkJaGaTZaBm/aQAAAKEIAAAAAQAAAAEAAAAAAAABDAAAAAwAAABScRLIPrK7wAAAoQEQAAAAAQAAAAAAAAABAAAAAAAAAAAArwEIAAAAAQAAAAAAAAAAAAAA","checksums":"NDAyNDkzNjQ5IDE0OSBhLmMK"}]');
CREATE TABLE ordering (
    campaign INTEGER PRIMARY KEY REFERENCES campaign,
    state TEXT NOT NULL
) STRICT;
CREATE TABLE step (
    id INTEGER PRIMARY KEY,
    step TEXT NOT NULL
) STRICT;
INSERT INTO "step" VALUES(1,'"profile"');
INSERT INTO "step" VALUES(2,'{"option":{"name":"-DQUICK","value":"-DQUICK"}}');
CREATE TABLE trial (
    id INTEGER PRIMARY KEY,
    campaign INTEGER NOT NULL REFERENCES campaign,
    is_inherited INTEGER NOT NULL, -- it was measured for an earlier campaign, and still holds
    purpose TEXT NOT NULL,
    track TEXT NOT NULL,
    technique TEXT NOT NULL,
    worker TEXT NOT NULL,
    ended REAL NOT NULL, -- seconds into the campaign
    recipe TEXT NOT NULL,
    parent TEXT NOT NULL, -- the leader that it set out to replace
    code TEXT, -- a hash of the linked code and the run commands
    standing TEXT NOT NULL,
    samples TEXT NOT NULL,
    features TEXT NOT NULL,
    win REAL, -- the margin of its score, if it passed its test
    variant TEXT
) STRICT;
INSERT INTO "trial" VALUES(1,1,0,'baseline','plain','baseline','local',0.0,'[]','[]','"aa124fc965054f646a577792840caa1684de6fe6f90c2e67d9bac68452eeb993"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[]','[]',NULL,NULL);
INSERT INTO "trial" VALUES(2,1,0,'move','whole','opening','local',0.349027092,'[1]','[]','"1dfbbde52633b3f99dd8bb3f70ed2aad9a1aba5077242c77e49854c451d21c5f"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[-0.6931471805599453]','[]',0.0,'{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":true,"parameters":{}},"parameters":{}}');
INSERT INTO "trial" VALUES(3,1,0,'search','plain','lever: -DQUICK','local',0.38659697,'[2]','[]','"ee4f164b3023fcb6870e2f74588898c15ad53d8e8d9eb0859240a8ac261bfc08"','{"measured":{"total":-0.2231435513142097,"versus":0.0,"excess":-0.0}}','[-0.2231435513142097]','[]',0.0,'{"recipe":{"compiler":null,"flags":["-DQUICK"],"files":{},"pgo":false,"parameters":{}},"parameters":{}}');
INSERT INTO "trial" VALUES(4,1,0,'search','whole','lever: -DQUICK','local',0.437236927,'[2,1]','[1]','"6ea1f0c601a04a1d72e215200703e68a9e3c83cf25886fd78edec5fb570f5607"','{"measured":{"total":-0.916290731874155,"versus":0.0,"excess":-0.0}}','[-0.916290731874155]','[]',0.0,'{"recipe":{"compiler":null,"flags":["-DQUICK"],"files":{},"pgo":true,"parameters":{}},"parameters":{}}');
INSERT INTO "trial" VALUES(5,1,0,'shorten','whole','without pgo','local',0.438532686,'[2]','[2,1]','"ee4f164b3023fcb6870e2f74588898c15ad53d8e8d9eb0859240a8ac261bfc08"','{"measured":{"total":-0.2231435513142097,"versus":0.0,"excess":-0.0}}','[]','[]',NULL,'{"recipe":{"compiler":null,"flags":["-DQUICK"],"files":{},"pgo":false,"parameters":{}},"parameters":{}}');
INSERT INTO "trial" VALUES(6,1,0,'shorten','plain','shorten','local',0.439806114,'[]','[2]','"aa124fc965054f646a577792840caa1684de6fe6f90c2e67d9bac68452eeb993"','{"measured":{"total":0.0,"versus":0.0,"excess":-0.0}}','[]','[]',NULL,'{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":false,"parameters":{}},"parameters":{}}');
INSERT INTO "trial" VALUES(7,1,0,'shorten','whole','shorten','local',0.440584233,'[1]','[2,1]','"1dfbbde52633b3f99dd8bb3f70ed2aad9a1aba5077242c77e49854c451d21c5f"','{"measured":{"total":-0.6931471805599453,"versus":0.0,"excess":-0.0}}','[]','[]',NULL,'{"recipe":{"compiler":null,"flags":[],"files":{},"pgo":true,"parameters":{}},"parameters":{}}');
CREATE INDEX trial_by_campaign ON trial (campaign);
COMMIT;
